cmake_minimum_required(VERSION 3.25)
project(scintillator LANGUAGES CXX)

find_package(gna REQUIRED)

add_library(scintillator MODULE scintillator.cpp)
target_link_libraries(scintillator PRIVATE gna::gna)
