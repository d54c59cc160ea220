// What COM headers expect of windows.h. The parser reads this when it is given no system headers, and its output is
// then the same on every system. Type names that pydxml.raw knows keep their names; the rest are resolved.
#pragma once

#include "compiler.h"

typedef signed char INT8;
typedef unsigned char UINT8, BYTE, UCHAR, BOOLEAN;
typedef short INT16, SHORT;
typedef unsigned short UINT16, USHORT, WORD;
typedef int INT32, INT, BOOL;
typedef unsigned int UINT32, UINT;
typedef long LONG, HRESULT;
typedef unsigned long ULONG, DWORD;
typedef long long INT64, LONGLONG;
typedef unsigned long long UINT64, ULONGLONG;
typedef __INTPTR_TYPE__ INT_PTR, LONG_PTR;
typedef __SIZE_TYPE__ SIZE_T, UINT_PTR, ULONG_PTR;
typedef float FLOAT;
typedef double DOUBLE;
typedef char CHAR, *LPSTR, *PSTR;
typedef wchar_t WCHAR;
typedef const char *LPCSTR, *PCSTR;
typedef WCHAR *LPWSTR, *PWSTR;
typedef const WCHAR *LPCWSTR, *PCWSTR;
typedef void VOID, *PVOID, *LPVOID, *RPC_IF_HANDLE, *HANDLE, *HWND, *HDC, *HMODULE, *HMONITOR;
typedef const void* LPCVOID;
typedef BOOL WINBOOL;
typedef INT64 LONG64;
typedef UINT64 ULONG64, DWORD64;
typedef HMODULE HINSTANCE;
typedef WCHAR* BSTR;
typedef INT32 LONG32;
typedef UINT32 ULONG32, DWORD32;
typedef ULONG_PTR DWORD_PTR;
typedef BYTE *PBYTE, *LPBYTE;
typedef BOOL *PBOOL, *LPBOOL;
typedef UINT* PUINT;
typedef ULONG* PULONG;
typedef DWORD *PDWORD, *LPDWORD;
typedef HANDLE* PHANDLE;
#ifdef UNICODE
typedef WCHAR TCHAR;
#else
typedef CHAR TCHAR;
#endif
typedef TCHAR* LPTSTR;
typedef const TCHAR* LPCTSTR;

typedef struct _GUID { uint32_t Data1; uint16_t Data2; uint16_t Data3; uint8_t Data4[8]; } GUID, IID, CLSID, UUID;
typedef const GUID &REFGUID, &REFIID, &REFCLSID;
typedef struct _LUID { DWORD LowPart; LONG HighPart; } LUID;
typedef struct tagPOINT { LONG x, y; } POINT;
typedef struct tagRECT { LONG left, top, right, bottom; } RECT;
typedef union _LARGE_INTEGER { LONGLONG QuadPart; struct { DWORD LowPart; LONG HighPart; }; } LARGE_INTEGER;
typedef struct _SECURITY_ATTRIBUTES { DWORD nLength; void* lpSecurityDescriptor; BOOL bInheritHandle; } SECURITY_ATTRIBUTES;

#ifndef WIN32
#define WIN32
#endif
#define _WINDOWS_
#define INFINITE 0xffffffff
#define INVALID_HANDLE_VALUE ((HANDLE)(LONG_PTR)-1)
#define TRUE 1
#define FALSE 0
#define MAX_PATH 260
#define CONST const
#define IN
#define OUT
#define __MSABI_LONG(x) x
#define __LONG32 int
#define _HRESULT_DEFINED
#define __CRT__NO_INLINE
#define WINAPI_FAMILY_PARTITION(partitions) 1
#define __RPCNDR_H_VERSION__ 500

#define WINAPI __stdcall
#define APIENTRY __stdcall
#define CALLBACK __stdcall
#define STDMETHODCALLTYPE __stdcall
#define STDAPICALLTYPE __stdcall
#define EXTERN_C extern "C"
#define STDAPI EXTERN_C HRESULT __stdcall
#define STDAPI_(type) EXTERN_C type __stdcall
#define DECLSPEC_NOVTABLE
#define DECLSPEC_SELECTANY
#define DECLSPEC_IMPORT
#define DECLSPEC_UUID(text) __declspec(uuid(text))
#define DECLARE_HANDLE(name) struct name##__ { int unused; }; typedef struct name##__* name
#define DEFINE_ENUM_FLAG_OPERATORS(type)
#define DEFINE_GUID(name, l, w1, w2, ...) EXTERN_C const GUID name = {l, w1, w2, {__VA_ARGS__}}

#define interface struct
#define MIDL_INTERFACE(text) struct DECLSPEC_UUID(text)
#define DECLARE_INTERFACE(name) struct name
#define DECLARE_INTERFACE_(name, base) struct name : base
#define DECLARE_INTERFACE_IID_(name, base, text) MIDL_INTERFACE(text) name : base
#define BEGIN_INTERFACE
#define END_INTERFACE
#define STDMETHOD(name) virtual HRESULT __stdcall name
#define STDMETHOD_(type, name) virtual type __stdcall name
#define IFACEMETHOD STDMETHOD
#define IFACEMETHOD_ STDMETHOD_
#define PURE = 0
#define THIS_
#define THIS void
#define IID_PPV_ARGS(pointer) __uuidof(**(pointer)), reinterpret_cast<void**>(pointer)

MIDL_INTERFACE("00000000-0000-0000-c000-000000000046") IUnknown {
  STDMETHOD(QueryInterface)(REFIID riid, void** ppvObject) = 0;
  STDMETHOD_(ULONG, AddRef)() = 0;
  STDMETHOD_(ULONG, Release)() = 0;
};
typedef IUnknown *LPUNKNOWN, IStream;  // a stream is owned and passed on, but its own methods are not bound

#include <winerror.h>
