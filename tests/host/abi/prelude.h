// The system headers. They are precompiled, which also keeps them out of the list of declarations.
#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#define __INTRIN_H_
#include <windows.h>
#include <rpc.h>
#include <rpcndr.h>
#include <specstrings.h>
#else
#include <rpc.h>
#include <rpcndr.h>
#include <winapifamily.h>
#endif
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

// Both sets of system headers throw GUIDs away, or leave them to the linker; make them constants.
#undef __uuidof
#undef __CRT_UUID_DECL
#define __CRT_UUID_DECL(...)
#undef DECLSPEC_UUID
#define DECLSPEC_UUID(text) __declspec(uuid(text))
#undef MIDL_INTERFACE
#define MIDL_INTERFACE(text) struct __declspec(uuid(text))
#undef DEFINE_ENUM_FLAG_OPERATORS
#define DEFINE_ENUM_FLAG_OPERATORS(type)

// These come after the macros above, so that IUnknown has its GUID.
#ifdef _WIN32
#include <ole2.h>
#include <ocidl.h>
// With this, d3d12.h declares struct returns as MSVC sees them, and the compiler works out how they are passed.
#define _MSC_VER 1940
#else
#include <wsl/winadapter.h>
#endif
#undef DEFINE_GUID
#define DEFINE_GUID(name, a, b, c, ...) extern "C" constexpr GUID name = {a, b, c, {__VA_ARGS__}}
#undef GetMessage

namespace probe {

// Every measurement is a constant of this type, read back from the compiler's output.
template <int N> struct Numbers { long long values[N]; };

// The leading 1 keeps a row of zeros from being printed as "zeroinitializer".
template <class... T> constexpr Numbers<sizeof...(T) + 1> numbers(T... values) { return {{1, (long long)values...}}; }

// What matters of a type when it is stored or passed: a letter for its kind in the low byte, and its size above.
template <class T> constexpr long long shape() {
    if constexpr (__is_void(T)) return 'v';
    else if constexpr (__is_pointer(T) || __is_reference(T)) return 'p' | sizeof(void*) << 8;
    else if constexpr (__is_array(T)) return (shape<__remove_all_extents(T)>() & 255) | sizeof(T) << 8;
    else if constexpr (__is_enum(T)) return 'e' | sizeof(T) << 8;
    else if constexpr (__is_same(__remove_cv(T), bool)) return 'b' | sizeof(T) << 8;
    else if constexpr (__is_same(__remove_cv(T), char) || __is_same(__remove_cv(T), wchar_t)) return 'c' | sizeof(T) << 8;
    else if constexpr (__is_floating_point(T)) return 'f' | sizeof(T) << 8;
    else if constexpr (__is_integral(T)) return (__is_signed(T) ? 'i' : 'u') | sizeof(T) << 8;
    else return 's' | sizeof(T) << 8;
}

// A named type's shape, or 0 for an interface. Nothing for functions and types that are only declared.
template <class T> constexpr auto type() {
    if constexpr (__is_function(T) || __is_void(T) || !requires { sizeof(T); }) return numbers();
    else if constexpr (__is_polymorphic(T)) return numbers(0);
    else return numbers(shape<T>());
}

// Whether it is stdcall, then the result and the parameters; nothing for what is not a function pointer.
constexpr auto signature(...) { return numbers(); }
template <class R, class... A> constexpr auto signature(R (*)(A...)) { return numbers(0, shape<R>(), shape<A>()...); }
#ifdef __i386__
template <class R, class... A> constexpr auto signature(R(__stdcall*)(A...)) {
    return numbers(1, shape<R>(), shape<A>()...);
}
#endif
template <class T> constexpr auto signature_of() {
    if constexpr (__is_function(T) || __is_pointer(T)) return signature((__decay(T))0);
    else return numbers();
}

// Picks the function with these parameters from among its template overloads.
template <class R, class... A> struct Overload {
    static constexpr auto of(R (*)(A...)) { return signature_of<R (*)(A...)>(); }
#ifdef __i386__
    static constexpr auto of(R(__stdcall*)(A...)) { return signature_of<R(__stdcall*)(A...)>(); }
#endif
};

// A constant: a letter for its kind, then its value. A float's value is its bits.
template <class T> requires(__is_arithmetic(T) || __is_enum(T)) constexpr auto constant(T value) {
    if constexpr (__is_floating_point(T)) return numbers('f', __builtin_bit_cast(long long, (double)value));
    else if constexpr (__is_enum(T)) return constant((__underlying_type(T))value);
    else return numbers(__is_unsigned(T) ? 'u' : 'i', value);
}
constexpr auto constant(GUID g) {
    auto& d = g.Data4;
    return numbers('g', g.Data1, g.Data2, g.Data3, d[0], d[1], d[2], d[3], d[4], d[5], d[6], d[7]);
}
template <class T, int N> constexpr auto constant(const T (&text)[N]) {
    Numbers<N + 1> row = {{1, 't'}};
    for (int i = 0; i < N - 1; i++) row.values[i + 2] = text[i];
    return row;
}

template <class T> T argument();

// Sets a bit-field to all ones in a zeroed struct; the optimizer reduces this to one call with two constants.
extern "C" void bits_are(int first, int count);
template <class T, class Fill> __attribute__((always_inline)) void bits(Fill fill) {
    union { T record; unsigned char bytes[sizeof(T)]; } memory = {.bytes = {}};
    fill(memory.record);
    int first = -1, count = 0;
#pragma unroll
    for (int i = 0; i < sizeof(T); i++) {
        if (first < 0 && memory.bytes[i]) first = 8 * i + __builtin_ctz(memory.bytes[i]);
        count += __builtin_popcount(memory.bytes[i]);
    }
    bits_are(first, count);
}

}  // namespace probe
