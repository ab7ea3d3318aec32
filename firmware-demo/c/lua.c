/* Profiles other people's code: the Lua interpreter, without an RTOS, under a device interrupt.
 *
 * The stack scan was not designed around this workload, so it is the check on the demo's figures. */

#include "board.h"
#include "lauxlib.h"
#include "lua.h"
#include "lualib.h"

#ifndef ROUND_COUNT
#define ROUND_COUNT 150
#endif

static const char SCRIPT[] =
    "local round = ...\n"
    "local function fib(n) if n < 2 then return n end return fib(n - 1) + fib(n - 2) end\n"
    "local rows = {}\n"
    "for i = 1, 24 do\n"
    "  rows[i] = string.format('%s=%.3f;', ('k'):rep(i % 4 + 1), math.sin(i * round) * 100)\n"
    "end\n"
    "table.sort(rows, function(a, b) return a:upper() < b:upper() end)\n"
    "local sum = 0\n"
    "local text = table.concat(rows):gsub('(%a+)=([-%d.]+);', function(key, value)\n"
    "  sum = sum + tonumber(value) * #key\n"
    "  return key:reverse()\n"
    "end)\n"
    "return fib(9) + #text + math.floor(sum)\n";

/* Lua's stacks are deep, and its large frames hold many stale return addresses. */
PROFCODEC_DEFINE_QUEUE(1024);

static void drain_profiler(void) { profcodec_drain(board_write_uart, NULL); }

int main(void) {
  const profcodec_config config = {
      .clock_hz = BOARD_CLOCK_HZ,
      PROFCODEC_TEXT_SECTION,
      .stack_end = board_get_stack_end,
      .max_scan_words = 2040,
  };
  if (board_start_profiler(&config) != PROFCODEC_OK) {
    return 1;
  }
  board_start_device_interrupt(1100, drain_profiler);

  lua_State *lua = luaL_newstate();
  luaL_requiref(lua, LUA_GNAME, luaopen_base, 1);
  luaL_requiref(lua, LUA_STRLIBNAME, luaopen_string, 1);
  luaL_requiref(lua, LUA_TABLIBNAME, luaopen_table, 1);
  luaL_requiref(lua, LUA_MATHLIBNAME, luaopen_math, 1);
  for (int round = 1; round <= ROUND_COUNT; round++) {
    lua_settop(lua, 0);
    if (luaL_loadstring(lua, SCRIPT) != LUA_OK) {
      return 1;
    }
    lua_pushinteger(lua, round);
    if (lua_pcall(lua, 1, 1, 0) != LUA_OK || !lua_isinteger(lua, -1)) {
      return 1;
    }
  }
  profcodec_stop();
  return !profcodec_flush(board_write_uart, NULL);
}
