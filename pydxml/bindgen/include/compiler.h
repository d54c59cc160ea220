// Clang has the macros of Microsoft's compiler for this target. These are its own, which that one lacks.
#pragma once

#undef __clang__
#undef __clang_major__
#undef __clang_minor__
#undef __clang_patchlevel__
#undef __clang_version__
#undef __llvm__
#undef __VERSION__
#undef __x86_64__
#undef __x86_64
#undef __amd64__
#undef __amd64
#undef __i386__
#undef __i386
#undef i386
#undef __aarch64__
#undef __AARCH64EL__
#undef __ARM_NEON
#undef __MMX__
#undef __SSE__
#undef __SSE2__
#undef __SIZEOF_INT128__
#undef __LITTLE_ENDIAN__
#define _MT 1  // and clang lacks this one

#include "c_library.h"
#include <pydxml_sal.h>
