# The library, its headers and its CMake package: under the prefix, or inside the Python package.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

if(SKBUILD)
    set(library_folder gna)
    set(header_folder gna/include)
    set(cmake_folder gna/cmake)
    install(TARGETS _core gna_instructions LIBRARY DESTINATION gna)
    install(DIRECTORY models DESTINATION gna PATTERN __pycache__ EXCLUDE)
else()
    set(library_folder ${CMAKE_INSTALL_LIBDIR})
    set(header_folder ${CMAKE_INSTALL_INCLUDEDIR}/gna)
    set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/gna)
endif()

install(TARGETS gna EXPORT gna
    LIBRARY DESTINATION ${library_folder}
    INCLUDES DESTINATION ${header_folder})
install(DIRECTORY cugna core transformations DESTINATION ${header_folder}
    FILES_MATCHING PATTERN *.hpp REGEX "/cugna/(cuda|no_cuda|fftw|no_fftw|baseline)$" EXCLUDE)
install(FILES gna.hpp DESTINATION ${header_folder})
install(EXPORT gna NAMESPACE gna:: FILE gnaConfig.cmake DESTINATION ${cmake_folder})

write_basic_package_version_file(gnaConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/gnaConfigVersion.cmake DESTINATION ${cmake_folder})

if(GNA_PYTHON)  # the package in the build folder serves plugins too
    export(EXPORT gna NAMESPACE gna:: FILE ${package}/cmake/gnaConfig.cmake)
    file(COPY ${PROJECT_BINARY_DIR}/gnaConfigVersion.cmake DESTINATION ${package}/cmake)
endif()
