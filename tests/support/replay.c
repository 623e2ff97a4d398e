// Runs the native engine's launches for a Python that cannot load the library itself: replay LIBRARY
// tests/support/replay.py is its other side. Every number is an int64, and every block of bytes follows its size.

#include <dlfcn.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static long long Number(void) {
  long long number;
  if (fread(&number, 8, 1, stdin) != 1) exit(0);
  return number;
}

// Each block has an allocation of exactly its size, so that valgrind sees a step outside it.
static char* Block(long long* size) {
  *size = Number();
  char* block = memalign(256, *size ? *size : 1);
  if (fread(block, 1, *size, stdin) != *size) exit(1);
  return block;
}

int main(int count, char** arguments) {
  void* library = dlopen(arguments[1], RTLD_NOW);
  if (!library) return 2;
  *(int*)dlsym(library, "sdgemm_thread_limit") = 3;
  putchar(((int (*)(void))dlsym(library, "sdgemm_instruction_sets"))());
  putchar(((int (*)(void))dlsym(library, "sdgemm_integer_units"))() & 31);  // all but AMX, which must be asked for
  for (;;) {
    fflush(stdout);
    long long size, sizes[64];
    char *launches = Block(&size), *call = Block(&size), *blocks[64];
    for (long long left = Number(); left; left--) {
      char* name = Block(&size);
      if (!(*(void**)(launches + Number()) = dlsym(library, name))) return 3;
      free(name);
    }
    const long long slots = Number();
    for (int slot = 0; slot < slots; slot++) {
      blocks[slot] = Block(sizes + slot);
      if (sizes[slot]) ((long long*)call)[4 + slot] += (long long)blocks[slot];
    }
    ((void (*)(const char*, const char*))dlsym(library, "sdgemm_run"))(launches, call);
    for (int slot = 0; slot < slots; slot++) fwrite(blocks[slot], 1, sizes[slot], stdout), free(blocks[slot]);
    free(launches), free(call);
  }
}
