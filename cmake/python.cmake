# The Python package. <build>/python holds it too, as links to the sources, for PYTHONPATH.

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m pybind11 --cmakedir
    OUTPUT_VARIABLE pybind11_hint OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(pybind11 CONFIG REQUIRED HINTS ${pybind11_hint})

set(package ${PROJECT_BINARY_DIR}/python/gna)

file(GLOB binding_sources CONFIGURE_DEPENDS python/bindings/*.cpp)
gna_unite(binding_sources 2 ${binding_sources})
pybind11_add_module(_core NO_EXTRAS ${binding_sources})
target_link_libraries(_core PRIVATE gna gna_options gna_light)

# Apart from libgna, whose loading would end the process on a processor that cannot run it.
add_library(gna_instructions MODULE cugna/baseline/instructions.cpp)
target_include_directories(gna_instructions PRIVATE ${PROJECT_SOURCE_DIR})

set_target_properties(_core gna_instructions PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH "$ORIGIN")

add_custom_target(gna_package ALL
    COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DPACKAGE=${package}
        -P ${CMAKE_CURRENT_LIST_DIR}/link_package.cmake
    COMMENT "Linking the Python sources into ${package}"
    VERBATIM)
add_dependencies(_core gna_instructions gna_package)
