add_executable(bare-kafka bare_kafka.cpp)
target_link_libraries(bare-kafka PRIVATE runnel::kafka)

add_executable(paced-sender paced_sender.cpp)
target_link_libraries(paced-sender PRIVATE runnel::base OpenSSL::SSL)
