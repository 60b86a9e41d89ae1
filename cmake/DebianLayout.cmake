# Run by cpack on the staged files, to apply the layout that Debian requires.
set(share ${CPACK_TEMPORARY_DIRECTORY}/usr/share)
file(RENAME ${share}/zsh/site-functions ${share}/zsh/vendor-completions)
file(GLOB_RECURSE pages ${share}/man/*)
if(NOT pages)
  message(FATAL_ERROR "The package needs its man pages; install lowdown, and build again")
endif()
execute_process(COMMAND gzip -9n ${pages} COMMAND_ERROR_IS_FATAL ANY)
