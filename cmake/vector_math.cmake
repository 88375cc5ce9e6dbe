# Lists in vector_functions.inc what glibc's libmvec has in AVX2, in both precisions.

include(CheckCXXSourceCompiles)

set(vector_functions "")
macro(gna_probe_vector_functions arguments)
    set(CMAKE_REQUIRED_LIBRARIES mvec m)
    foreach(name ${ARGN})
        check_cxx_source_compiles("
            extern \"C\" void _ZGVdN4${arguments}_${name}(), _ZGVdN8${arguments}_${name}f();
            int main() { _ZGVdN4${arguments}_${name}(); _ZGVdN8${arguments}_${name}f(); }"
            GNA_VECTOR_${name})
        if(GNA_VECTOR_${name})
            string(APPEND vector_functions "GNA_VECTOR_${arguments}(${name})\n")
        endif()
    endforeach()
    unset(CMAKE_REQUIRED_LIBRARIES)
endmacro()

if(GNA_NEEDS_AVX2)
    gna_probe_vector_functions(v erf erfc asin acos tanh log1p expm1)
    gna_probe_vector_functions(vv pow atan2)
endif()
if(vector_functions)
    target_link_libraries(gna PRIVATE mvec)
endif()
file(CONFIGURE OUTPUT generated/core/shapes/cpu/vector_functions.inc CONTENT "${vector_functions}")
