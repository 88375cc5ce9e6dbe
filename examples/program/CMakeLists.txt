cmake_minimum_required(VERSION 3.25)
project(decay LANGUAGES CXX)

find_package(gna REQUIRED)

add_executable(decay decay.cpp)
target_link_libraries(decay PRIVATE gna::gna)
