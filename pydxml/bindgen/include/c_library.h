// What the declarations in Windows headers need of the C library and of the compiler's own headers.
#pragma once

typedef signed char int8_t;
typedef unsigned char uint8_t;
typedef short int16_t;
typedef unsigned short uint16_t;
typedef int int32_t;
typedef unsigned int uint32_t;
typedef long long int64_t;
typedef unsigned long long uint64_t;
typedef __INTPTR_TYPE__ intptr_t, ptrdiff_t;
typedef __SIZE_TYPE__ size_t, uintptr_t;
typedef __builtin_va_list va_list, __gnuc_va_list;
#ifndef __MINGW32__
typedef long long time_t, intmax_t;
typedef unsigned long long uintmax_t;
typedef struct _iobuf FILE;
namespace std {
typedef ::int8_t int8_t;
typedef ::uint8_t uint8_t;
typedef ::int16_t int16_t;
typedef ::uint16_t uint16_t;
typedef ::int32_t int32_t;
typedef ::uint32_t uint32_t;
typedef ::int64_t int64_t;
typedef ::uint64_t uint64_t;
typedef ::intptr_t intptr_t, ptrdiff_t;
typedef ::size_t size_t, uintptr_t;
}
#endif

#ifndef NULL
#define NULL 0
#endif
#define offsetof(type, member) __builtin_offsetof(type, member)
#define INT_MAX __INT_MAX__
#define INT_MIN (-__INT_MAX__ - 1)
#define UINT_MAX 0xffffffffu
#define LONG_MAX __LONG_MAX__
#define ULONG_MAX 0xfffffffful
#define FLT_MAX __FLT_MAX__
#define INT8_MAX 127
#define UINT8_MAX 255
#define INT16_MAX 32767
#define UINT16_MAX 65535
#define INT32_MIN INT_MIN
#define INT64_MIN (-__LONG_LONG_MAX__ - 1)
#define INT32_C(x) x
#define UINT32_C(x) x##u
#define INT64_C(x) x##ll
#define UINT64_C(x) x##ull
#define INT32_MAX __INT_MAX__
#define INT64_MAX __LONG_LONG_MAX__
#define UINT32_MAX 0xffffffffu
#define UINT64_MAX 0xffffffffffffffffull
#define SIZE_MAX __SIZE_MAX__
