# The CPU's Fourier transforms: FFTW's, or else Eigen's.

if(GNA_FFTW)
    find_path(GNA_FFTW_INCLUDE fftw3.h)
    find_library(GNA_FFTW_FLOAT64 fftw3)
    find_library(GNA_FFTW_FLOAT32 fftw3f)
endif()

target_link_libraries(cugna PRIVATE gna_eigen)
if(GNA_FFTW AND GNA_FFTW_INCLUDE AND GNA_FFTW_FLOAT64 AND GNA_FFTW_FLOAT32)
    message(STATUS "gna: FFTW from ${GNA_FFTW_FLOAT64}, so this build falls under the GPL")
    target_sources(cugna PRIVATE cugna/fftw/fourier.cpp)
    target_include_directories(cugna SYSTEM PRIVATE ${GNA_FFTW_INCLUDE})
    target_link_libraries(cugna PRIVATE ${GNA_FFTW_FLOAT64} ${GNA_FFTW_FLOAT32})
elseif(GNA_FFTW AND NOT GNA_FFTW STREQUAL "AUTO")
    message(FATAL_ERROR "FFTW is missing: install libfftw3-dev, or build with GNA_FFTW=OFF.")
else()
    message(STATUS "gna: building without FFTW")
    target_sources(cugna PRIVATE cugna/no_fftw/fourier.cpp)
    # Otherwise each product of complex numbers also looks for infinities.
    set_source_files_properties(cugna/no_fftw/fourier.cpp PROPERTIES
        COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-fcx-limited-range>)
endif()
