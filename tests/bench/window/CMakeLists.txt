# The window that it drives is optimized, and so is its own share of the work.
add_executable(window-bench main.cpp inputs.cpp launch.cpp sweep.cpp timing.cpp)
target_compile_options(window-bench PRIVATE -O2)
target_link_libraries(window-bench PRIVATE ingot-ui-driver)
