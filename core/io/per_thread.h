#pragma once

#include "core/io/system.h"

namespace ingot {

/// This thread's one T, so give each use a type of its own. MinGW frees a thread_local object before it destroys it.
template <typename T>
T& perThread() {
    thread_local T* object = nullptr;
    if (object == nullptr) {
        object = new T();
        atThreadEnd([](void* own) { delete static_cast<T*>(own); }, object);
    }
    return *object;
}

} // namespace ingot
