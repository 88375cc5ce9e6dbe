# Turns each source file into generated/<its path>.inc, one string literal to hand to NVRTC. That
# has no headers, so our own *.device.hpp are written in, once each, and the system's are left out.

if(CMAKE_SCRIPT_MODE_FILE)
    cmake_minimum_required(VERSION 3.25)
    file(READ ${INPUT} text)
    set(included)
    while(text MATCHES "\n#include \"([^\"\n]+\\.device\\.hpp)\"")
        set(line "${CMAKE_MATCH_0}")
        set(header ${CMAKE_MATCH_1})
        set(content "")
        if(NOT header IN_LIST included)
            list(APPEND included ${header})
            file(READ ${ROOT}/${header} content)
        endif()
        string(FIND "${text}" "${line}" start)
        string(LENGTH "${line}" length)
        math(EXPR end "${start} + ${length}")
        string(SUBSTRING "${text}" 0 ${start} before)
        string(SUBSTRING "${text}" ${end} -1 after)
        set(text "${before}\n${content}${after}")
    endwhile()
    string(REGEX REPLACE "#pragma once|#include <[^>\n]*>" "" text "${text}")
    file(WRITE ${OUTPUT}.new "R\"gna_embedded(${text})gna_embedded\"\n")
    file(COPY_FILE ${OUTPUT}.new ${OUTPUT} ONLY_IF_DIFFERENT)
    return()
endif()

function(gna_embed result)
    set(outputs)
    list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/ OUTPUT_VARIABLE inputs)
    foreach(path IN LISTS ARGN)
        set(input ${PROJECT_SOURCE_DIR}/${path})
        set(output ${PROJECT_BINARY_DIR}/generated/${path}.inc)
        add_custom_command(OUTPUT ${output}
            COMMAND ${CMAKE_COMMAND} -DINPUT=${input} -DOUTPUT=${output} -DROOT=${PROJECT_SOURCE_DIR}
                -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
            DEPENDS ${inputs} ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
            VERBATIM)
        list(APPEND outputs ${output})
    endforeach()
    set(${result} ${outputs} PARENT_SCOPE)
endfunction()
