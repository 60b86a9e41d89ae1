// A unique_ptr to a C library's object, which calls that library's release function.
#pragma once

#include <memory>

namespace runnel {

template <auto Release>
struct Deleter {
  template <class T>
  void operator()(T* object) const {
    Release(object);
  }
};

template <class T, auto Release>
using UniqueHandle = std::unique_ptr<T, Deleter<Release>>;

}  // namespace runnel
