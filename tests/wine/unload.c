/* Loads the C library as a plug-in, and frees it while its threads may still be ending. */

#include <windows.h>

#include <ondine.h>

#define FIND(library, name) ((__typeof__(name) *)(void *)GetProcAddress(library, #name))

int main(void) {
    HMODULE library = LoadLibraryA("ondine.dll");
    OndineContext *context;
    if (!library || FIND(library, ondine_context_open)(ONDINE_BACKEND_CPU, NULL, 4, &context)) return 1;
    FIND(library, ondine_context_destroy)(context);
    FreeLibrary(library);
    return GetModuleHandleA("ondine.dll") ? 0 : 2;
}
