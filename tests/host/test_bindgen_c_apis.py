"""A C library, compiled here, through the module that its header and a few overrides give."""

import ctypes
import gc
import json
import os
import re
import subprocess
import sys

import numpy as np
import pytest

from pydxml import bindgen, raw
from tests.host.com_headers import load
from tests.host.test_bindgen import ROOT
from tools.bindgen.__main__ import LIBCLANG
from tools.packages import use_python_packages, zig

HEADER = r"""
#include <stddef.h>
#ifdef __cplusplus
extern "C" {
#endif
typedef enum { SHOP_OK, SHOP_ALREADY, SHOP_FULL = -3 } shop_status;
typedef struct shop shop_t;
typedef void* shop_ticket;
typedef struct shop_error shop_error;
typedef unsigned short shop_name[8];
typedef struct { const int* items; size_t count; } shop_order;

extern int shop_open_count;
extern const char* shop_motto;
extern const int shop_primes[3];
extern const char shop_sign[];

const char* shop_describe(shop_status status);
shop_status shop_create(int* seats, shop_t** made);
shop_status shop_branch(const shop_t* parent, shop_t** made);
void shop_free(shop_t* shop);
shop_t* shop_last(void);
void shop_sell(shop_t* shop);
/** \param[out] seats how many */
shop_status shop_seats(const shop_t* shop, int* seats);
shop_status shop_answer(int status);
shop_ticket shop_draw(void);
void shop_return(shop_ticket ticket);
shop_error* shop_try(int fails);
const char* shop_error_text(const shop_error* error);
void shop_error_free(shop_error* error);
shop_status shop_title(char* text, unsigned size);
shop_status shop_owner(shop_name* name);
shop_status shop_receipt(char** text);
void shop_release(void* text);
int shop_total(shop_order order);
void shop_fill(float rows[2][3]);
int shop_format(char* text, size_t size, const char* format, ...);
#ifdef __cplusplus
}
#endif
"""
SOURCE = r"""
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include "shop.h"
struct shop { int* seats; };
int shop_open_count;
const char* shop_motto = "fresh";
const int shop_primes[3] = {2, 3, 5};
const char shop_sign[] = "open";
static shop_t* last;
static void* opened(size_t size) { shop_open_count++; return calloc(1, size); }
void shop_release(void* text) { shop_open_count--; free(text); }
const char* shop_describe(shop_status status) { return status == SHOP_FULL ? "no room" : NULL; }
shop_status shop_create(int* seats, shop_t** made) { (last = *made = opened(8))->seats = seats; return SHOP_OK; }
shop_status shop_branch(const shop_t* parent, shop_t** made) { return shop_create(parent->seats, made); }
void shop_free(shop_t* shop) { shop_release(shop); }
shop_t* shop_last(void) { return last; }
void shop_sell(shop_t* shop) { shop_release(shop); }
shop_status shop_seats(const shop_t* shop, int* seats) { *seats = *shop->seats; return SHOP_OK; }
shop_status shop_answer(int status) { return status; }
shop_ticket shop_draw(void) { return opened(1); }
void shop_return(shop_ticket ticket) { shop_release(ticket); }
shop_error* shop_try(int fails) { return fails ? strcpy(opened(8), "broken") : NULL; }
const char* shop_error_text(const shop_error* error) { return (const char*)error; }
void shop_error_free(shop_error* error) { shop_release(error); }
shop_status shop_title(char* text, unsigned size) { return snprintf(text, size, "größe") < size ? SHOP_OK : SHOP_FULL; }
shop_status shop_owner(shop_name* name) { (*name)[0] = 0x263A; (*name)[2] = 'x'; return SHOP_OK; }
shop_status shop_receipt(char** text) { *text = strcpy(opened(8), "paid"); return SHOP_OK; }
int shop_total(shop_order order) { int sum = 0; while (order.count--) sum += order.items[order.count]; return sum; }
void shop_fill(float rows[2][3]) { rows[1][2] = 7; }
int shop_format(char* text, size_t size, const char* format, ...) {
    va_list further;
    va_start(further, format);
    return vsnprintf(text, size, format, further);
}
"""
OVERRIDES = """
[statuses]
shop_status = { success = ["SHOP_OK", "SHOP_ALREADY"], message = "shop_describe" }
"shop_error*" = { success = 0, message = "shop_error_text" }

[handles]
shop_t = "shop_free"
shop_ticket = "shop_return"
"*_error" = "*_error_free"

[parameters]
"shop_create.made" = "out"
"shop_last.return" = "borrowed"
"shop_sell.shop" = "closes"
"shop_title.text" = "string, size_is(size)"
"shop_format.text" = "string, size_is(size)"
"shop_owner.name" = "string"
"shop_receipt.text" = "out, free(shop_release)"

[fields]
"shop_order.items" = "size_is(count)"
"""
FORMAT = "%d %lld %llu %.1f %.1f %s %s %c %d"
FURTHER = "-1, -2**40, 2**64 - 1, 0.5, ctypes.c_float(1.5), 'text', b'bytes', ctypes.c_char(b'c'), ctypes.c_int8(-2)"
FORMATTED = f"-1 {-(2**40)} {2**64 - 1} 0.5 1.5 text bytes c -2"


def generate(folder, overrides=OVERRIDES, **flags):
    use_python_packages(LIBCLANG)
    (folder / "shop.h").write_text(HEADER)
    (folder / "shop.toml").write_text(overrides)
    return bindgen.generate(folder / "shop.h", library="shop", overrides=folder / "shop.toml", output=folder, **flags)


def compiled(folder, name, *flags):
    (folder / "shop.c").write_text(SOURCE, "utf-8")
    subprocess.run([zig(), "cc", "-shared", "-w", *flags, folder / "shop.c", "-o", folder / name], check=True)
    return folder / name


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    assert not generate(folder, standalone=folder / "alone.py", json=folder / "shop.json").left_out
    compiled(folder, "native.dll", "-O1", "-fno-sanitize=undefined")
    return folder


@pytest.fixture(params=["shop.py", "alone.py"])
def shop(folder, request):
    module = load(folder / request.param)
    module.library.load(folder / "native.dll")
    module.errors = raw if request.param == "shop.py" else module
    yield module
    gc.collect()
    assert module.shop_open_count.value == 0


def test_a_status_raises_with_its_name_and_message(shop):
    assert [shop.shop_answer(each) for each in (0, 1)] == [shop.SHOP_OK, shop.SHOP_ALREADY]
    with pytest.raises(shop.errors.StatusError, match=r"^shop_answer failed with SHOP_FULL: no room$") as caught:
        shop.shop_answer(-3)
    assert (caught.value.code, caught.value.name, caught.value.call) == (-3, "SHOP_FULL", "shop_answer")
    with pytest.raises(shop.errors.StatusError, match=r"^shop_answer failed with status 9$"):
        shop.shop_answer(9)
    assert shop.shop_answer.abi(-3) == -3


def test_a_status_that_is_an_object_is_closed(shop):
    assert shop.shop_try(0) is None
    with pytest.raises(shop.errors.StatusError, match=r"^shop_try failed: broken$"):
        shop.shop_try(1)


@pytest.mark.parametrize("end", ["close", "with", "collect", "its function", "another function"])
def test_a_handle_is_closed_once(shop, end):
    made = shop.shop_create(ctypes.c_int(4))
    assert (type(made), shop.shop_seats(made), shop.shop_open_count.value) == (shop.shop_t, 4, 1)
    if end == "collect":
        del made
        assert shop.shop_open_count.value == 0
        return
    if end == "with":
        with made:
            pass
    else:
        {"close": type(made).close, "its function": shop.shop_free, "another function": shop.shop_sell}[end](made)
    made.close()
    assert shop.shop_open_count.value == 0
    with pytest.raises(shop.errors.ClosedError):
        shop.shop_seats(made)


def test_a_handle_keeps_what_it_was_made_from_and_a_lent_one_closes_nothing(shop):
    branch = shop.shop_branch(shop.shop_create(np.array([6], "i4")))
    _rubbish = [np.zeros(1, "i4") for _ in range(100)]
    shop.shop_last().close()
    assert (shop.shop_open_count.value, shop.shop_seats(branch)) == (2, 6)
    with shop.shop_draw() as ticket:
        assert shop.shop_open_count.value == 3
        with pytest.raises(TypeError, match="takes shop"):
            shop.shop_seats(ticket)


def test_strings_are_returned_and_freed(shop):
    assert (shop.shop_title(16), shop.shop_owner(), shop.shop_receipt()) == ("größe", "☺", "paid")
    with pytest.raises(shop.errors.StatusError, match="no room"):
        shop.shop_title(3)


def test_further_arguments(shop):
    assert shop.shop_format(99, FORMAT, *eval(FURTHER)) == (len(FORMATTED), FORMATTED)
    with pytest.raises(TypeError, match="further argument"):
        shop.shop_format(9, "%p", object())
    with pytest.raises(ValueError, match="64 bits"):
        shop.shop_format(9, "%d", 2**64)


def test_variables(shop):
    assert (shop.shop_motto.value, shop.shop_primes.value[:], shop.shop_sign.value) == ("fresh", [2, 3, 5], "open")
    shop.shop_open_count.value = 5
    assert ctypes.c_int.from_address(shop.shop_open_count.address).value == 5
    shop.shop_open_count.value = 0
    with pytest.raises(ValueError, match="const"):
        shop.shop_primes.value = [1]


def test_memory_that_is_written_is_never_a_copy(shop):
    for rows in np.zeros((2, 3), "f4"), (ctypes.c_float * 3 * 2)():
        shop.shop_fill(rows)
        assert rows[1][2] == 7
    fixed = np.frombuffer(bytes(24), "f4")
    for rows in [0.0] * 6, (0.0,) * 6, bytes(24), fixed, np.zeros(6), np.zeros(6, "i4"), np.zeros(12, "f4")[::2]:
        with pytest.raises(TypeError, match="rows may be written to"):
            shop.shop_fill(rows)
    assert shop.shop_total(shop.shop_order([1, 2, 3])) == 6


def test_the_same_in_windows_python(folder):
    library = compiled(folder, "windows.dll", "-O1", "-target", "x86_64-windows-gnu")
    code = f"""
import ctypes, os, shop
shop.library.load(os.path.abspath({library.name!r}))
with shop.shop_create(ctypes.c_int(4)) as made:
    print(shop.shop_seats(made), shop.shop_open_count.value, shop.shop_motto.value)
print(shop.shop_format(99, {FORMAT!r}, {FURTHER})[1])
"""
    (folder / "user.py").write_text(code)
    assert in_the_bed(folder, "user.py") == ["4 1 fresh", FORMATTED]


def in_the_bed(folder, *arguments, path=(), **variables):
    env = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, [ROOT, *path])), **variables}
    command = [sys.executable, "-m", "tools.testbed", *arguments]
    return subprocess.check_output(command, cwd=folder, env=env, encoding="utf-8").splitlines()


def test_the_json_and_a_type_checker_know_it_all(folder):
    named = {
        each["name"]: each
        for each in json.loads((folder / "shop.json").read_bytes())["modules"]["shop"]["declarations"]
    }
    assert named["shop_answer"]["result_attributes"] == {"success": "0|1", "message": "shop_describe"}
    assert (named["shop"]["closer"], named["shop_format"]["variadic"]) == ("shop_free", True)
    assert (named["shop_primes"]["kind"], named["shop_primes"]["const"]) == ("variable", True)
    (folder / "typed.py").write_text("""
from typing import assert_type
import numpy, shop
with shop.shop_create(numpy.zeros(1, "i4")) as made:
    assert_type(shop.shop_seats(made), int)
assert_type((shop.shop_title(9), shop.shop_open_count.value), tuple[str, int])
shop.shop_release(numpy.zeros(1))
shop.shop_fill([1.0])
""")
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", "typed.py"]
    done = subprocess.run(command, cwd=folder, env=os.environ | {"MYPYPATH": str(ROOT)}, capture_output=True, text=True)
    assert re.findall(r"^typed.py:(\d+): error", done.stdout, re.MULTILINE) == ["8"], done.stdout


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("[status]\nshop_status = { success = 0 }", "did you mean statuses"),
        ('[statuses]\nshop_status = "SHOP_OK"', "must hold only lines such as"),
        ("[statuses]\nshop_state = { success = 0 }", "is the result of no function"),
        ('[statuses]\nshop_status = { success = "SHOP_FINE" }', "no number called SHOP_FINE"),
        ('[statuses]\nshop_status = { message = "shop_describ" }', "did you mean shop_describe"),
        ('[statuses]\nshop_status = { message = "shop_title" }', "shop_title cannot say what a status means"),
        ('[handles]\nshop_t = "shop_close"', "its function is absent"),
        ('[handles]\nshop_t = "shop_seats"', "shop_seats cannot close shop_t"),
        ('[parameters]\n"shop_title.text" = "string"', "needs its length"),
        ('[parameters]\n"shop_fill.rows" = "string"', "cannot be a string"),
        ('[parameters]\n"shop_receipt.text" = "out, free(release)"', "names one that its function lacks"),
        ('[parameters]\n"shop_lost.return" = "borrowed"', "matches no function"),
        ('[fields]\n"shop_order.items" = "size_is(length)"', "names one that its struct lacks"),
    ],
)
def test_a_mistake_in_the_overrides_is_named(tmp_path, overrides, message):
    with pytest.raises(bindgen.BindgenError, match=message):
        generate(tmp_path, overrides)
    assert not (tmp_path / "shop.py").exists()
