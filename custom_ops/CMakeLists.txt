# The kernels, the TFLM_SPARSE operator, and any exported model beside this file.
#
#   Plain CMake  set(TFLM_SPARSE_TFLM your_tflm_target)  # not for a standalone export
#                add_subdirectory(this_folder)
#                target_link_libraries(your_firmware PRIVATE tflm_sparse)
#   Zephyr       add_subdirectory(this_folder), after find_package(Zephyr)
#   ESP-IDF      put this folder under components/

set(root "${CMAKE_CURRENT_LIST_DIR}")
set(watch CONFIGURE_DEPENDS)
if(CMAKE_SCRIPT_MODE_FILE) # as ESP-IDF first reads a component
  set(watch "")
endif()
file(GLOB sources ${watch} "${root}/*.c" "${root}/*.cpp" "${root}/operator/*.c"
     "${root}/ports/firmware.cpp" "${root}/self_test/*.c" "${root}/self_test/*.cpp")
file(GLOB_RECURSE kernels ${watch} "${root}/kernels/*.c")
file(GLOB_RECURSE assembly ${watch} "${root}/kernels/*.S")
list(APPEND sources ${kernels})
set(needs_tflm OFF)
if(EXISTS "${root}/ports/firmware.cpp")
  set(needs_tflm ON)
endif()

if(ESP_PLATFORM)
  set(requires "")
  if(needs_tflm)
    set(requires esp-tflite-micro)
  endif()
  idf_component_register(SRCS ${sources} INCLUDE_DIRS "${root}" REQUIRES ${requires})
  set(library ${COMPONENT_LIB})
elseif(TARGET zephyr_interface)
  set(library app)
  target_sources(app PRIVATE ${sources} ${assembly})
  target_include_directories(app PRIVATE "${root}")
else()
  cmake_minimum_required(VERSION 3.19)
  set(library tflm_sparse)
  enable_language(C)
  add_library(tflm_sparse STATIC ${sources})
  target_include_directories(tflm_sparse PUBLIC "${root}")
  if(assembly AND CMAKE_C_COMPILER_ID MATCHES "GNU|Clang")
    # Through the C compiler, since many toolchain files name the core for C and C++ alone.
    set_source_files_properties(
      ${assembly} PROPERTIES LANGUAGE C COMPILE_OPTIONS "-x;assembler-with-cpp")
    target_sources(tflm_sparse PRIVATE ${assembly})
    if(CMAKE_EXECUTABLE_FORMAT STREQUAL "ELF")
      # The assembly has a .note.GNU-stack, so GNU ld would warn of each object that has none.
      target_link_options(tflm_sparse INTERFACE "LINKER:-z,noexecstack")
    endif()
  endif()
  if(needs_tflm)
    if(NOT TARGET "${TFLM_SPARSE_TFLM}")
      message(FATAL_ERROR "Set TFLM_SPARSE_TFLM to the name of your TFLM library's target, "
                          "and define that target before adding tflm-sparse.")
    endif()
    enable_language(CXX)
    target_link_libraries(tflm_sparse PUBLIC "${TFLM_SPARSE_TFLM}")
    # The private ones too: TF_LITE_STATIC_MEMORY changes structs wherever it was defined.
    target_compile_definitions(
      tflm_sparse PRIVATE "$<TARGET_PROPERTY:${TFLM_SPARSE_TFLM},COMPILE_DEFINITIONS>")
  endif()
endif()

# The C loops take several times as long in a debug build.
if(kernels AND CMAKE_C_COMPILER_ID MATCHES "GNU|Clang" AND NOT TFS_KEEP_OPTIMIZATION)
  set_property(SOURCE ${kernels} TARGET_DIRECTORY ${library} APPEND PROPERTY COMPILE_OPTIONS -O2)
elseif(TFS_KEEP_OPTIMIZATION)
  target_compile_definitions(${library} PRIVATE TFS_KEEP_OPTIMIZATION)
endif()
