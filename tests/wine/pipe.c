/* Runs two command lines joined by one of Windows' own pipes, which Wine's shell replaces with a
 * file. Its status is the writer's, or the reader's if the writer succeeded.
 */

#include <windows.h>

static HANDLE start(char *line, HANDLE input, HANDLE output, HANDLE pipe_end) {
    STARTUPINFOA startup = {
        .cb = sizeof startup,
        .dwFlags = STARTF_USESTDHANDLES,
        .hStdInput = input,
        .hStdOutput = output,
        .hStdError = GetStdHandle(STD_ERROR_HANDLE),
    };
    PROCESS_INFORMATION started;
    SetHandleInformation(pipe_end, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT);
    if (!CreateProcessA(NULL, line, NULL, NULL, TRUE, 0, NULL, NULL, &startup, &started)) ExitProcess(100);
    CloseHandle(pipe_end);
    return started.hProcess;
}

static DWORD status_of(HANDLE process) {
    DWORD status = 100;
    WaitForSingleObject(process, INFINITE);
    GetExitCodeProcess(process, &status);
    return status;
}

int main(int count, char **words) {
    HANDLE from, to;
    if (count != 3 || !CreatePipe(&from, &to, NULL, 0)) return 100;
    HANDLE writer = start(words[1], GetStdHandle(STD_INPUT_HANDLE), to, to);
    HANDLE reader = start(words[2], from, GetStdHandle(STD_OUTPUT_HANDLE), from);
    DWORD written = status_of(writer), read = status_of(reader);
    return (int)(written ? written : read);
}
