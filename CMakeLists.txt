cmake_minimum_required(VERSION 3.25)
project(gna VERSION 0.1.0 LANGUAGES CXX)

set(GNA_CUDA AUTO CACHE STRING "Build the GPU path: AUTO (where nvcc is found), ON or OFF")
set_property(CACHE GNA_CUDA PROPERTY STRINGS AUTO ON OFF)
set(GNA_FFTW AUTO CACHE STRING "Link FFTW, which is under the GPL: AUTO (where found), ON or OFF")
set_property(CACHE GNA_FFTW PROPERTY STRINGS AUTO ON OFF)
option(GNA_PORTABLE "Use only the processor family's baseline instructions" OFF)
option(GNA_SANITIZE "Build with the address and undefined-behaviour sanitizers" OFF)
option(GNA_RACES "Build with the thread sanitizer" OFF)
option(GNA_PYTHON "Build the Python module" ON)
option(GNA_TESTS "Build the C++ tests" ON)
option(GNA_UNITY "Compile the sources of each folder as one" ON)

include(cmake/options.cmake)
include(cmake/unity.cmake)
include(cmake/eigen.cmake)
include(cmake/embed.cmake)
include(cmake/cugna.cmake)
include(cmake/fourier.cmake)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS core/*.cpp transformations/*.cpp)
# Its sqrt and floor must be the standard ones, which those on formulas would hide.
set_property(SOURCE core/shapes/cpu/tiles.cpp PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
gna_unite(sources 3 ${sources})
file(GLOB_RECURSE device_sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
    cugna/*.device.hpp core/*.cuh core/*.device.hpp transformations/*.cuh
    transformations/*.device.hpp tests/*.device.hpp)
gna_embed(embedded ${device_sources})

# Shared, because a linker would drop the self-registering transformations from an archive.
add_library(gna SHARED ${sources} ${embedded})
add_library(gna::gna ALIAS gna)
target_compile_features(gna PUBLIC cxx_std_20)
string(REPLACE "." "_" release release_${PROJECT_VERSION})
target_compile_definitions(gna PUBLIC GNA_RELEASE=${release})
target_include_directories(gna PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
target_link_libraries(gna PRIVATE cugna cugna_baseline gna_options gna_eigen)
include(cmake/vector_math.cmake)

# Steps give the same bits on both devices, so neither may fuse a product into a sum on its own.
set(step_sources ${sources})
list(FILTER step_sources INCLUDE REGEX
    "/(core/shapes/columns|transformations/(tables|digitization|tracking))[/.]")
set_property(SOURCE ${step_sources} APPEND PROPERTY COMPILE_OPTIONS -ffp-contract=off)

if(GNA_SANITIZERS)  # these only wire nodes, and optimising them would double their compile time
    list(FILTER sources INCLUDE REGEX
        "/transformations/(algebra|calculus|detector|neutrino|signals|statistics)[/.]")
    set_property(SOURCE ${sources} APPEND PROPERTY COMPILE_OPTIONS -O0)
endif()

if(GNA_PYTHON)
    include(cmake/python.cmake)
endif()
if(GNA_TESTS)
    enable_testing()
    include(cmake/tests.cmake)
endif()
include(cmake/install.cmake)
