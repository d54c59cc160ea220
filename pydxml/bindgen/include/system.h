// Reads the real windows.h and COM's headers, from the Windows SDK or MinGW-w64, so that annotations and GUIDs show.
#pragma once

#define INITGUID
#ifdef PYDXML_SDK
#include "compiler.h"
typedef enum _EXCEPTION_DISPOSITION {
  ExceptionContinueExecution, ExceptionContinueSearch, ExceptionNestedException, ExceptionCollidedUnwind
} EXCEPTION_DISPOSITION;
#else
// MinGW-w64 needs the macros of its own compiler.
#undef _MSC_VER
#define __MINGW32__ 1
#define __MSVCRT__ 1
#define WIN32 1
#define WINNT 1
#ifdef _WIN64
#define __MINGW64__ 1
#define WIN64 1
#else
#define _X86_ 1
#endif
#include <_mingw.h>
#undef WIDL_EXPLICIT_AGGREGATE_RETURNS  // the raw layer passes the hidden pointer itself
#endif

#include <sal.h>
#include <specstrings.h>
#include <rpcsal.h>
#include <pydxml_sal.h>
#include <windows.h>
#include <unknwn.h>

#ifndef PYDXML_SDK
#define _MSC_VER 1930  // MinGW-w64 then declares overloads in the order that Microsoft's compiler needs
#endif
