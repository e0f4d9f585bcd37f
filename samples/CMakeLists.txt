# Builds the samples that need only an installed Framelane: cmake -B /tmp/samples && cmake --build /tmp/samples
cmake_minimum_required(VERSION 3.16)
project(framelane-samples CXX)

find_package(Framelane 0.2 REQUIRED)

foreach(name capture edit_chain pin_buffers push_dma_buf tensor)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE Framelane::framelane)
endforeach()

# A module is named after its stage: FRAMELANE_PLUGIN_PATH=/tmp/samples framelane stages threshold
add_library(threshold MODULE threshold.cpp)
set_target_properties(threshold PROPERTIES PREFIX "")
target_link_libraries(threshold PRIVATE Framelane::framelane)
