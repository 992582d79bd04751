// A stand-in for a game on Windows. It fills the screen with one colour, and prints the input that it gets.
//
// The O key turns it orange, C copies two lines of text, and H holds the clipboard open for a moment.
// With the arguments `launch FILE WORD...`, it writes the words to FILE, starts itself again, and exits.

#include <stdio.h>
#include <windows.h>
#include <windowsx.h>

#define TEAL RGB(20, 140, 160)
#define ORANGE RGB(240, 130, 10)

static COLORREF colour = TEAL;

// Anything but plain ASCII is printed by its number, which no code page can change.
static void print_text(FILE *out, const wchar_t *text) {
    for (; *text; text++) fprintf(out, *text >= ' ' && *text <= '~' ? "%c" : "<%x>", *text);
}

static void copy(HWND window, const wchar_t *text) {
    HGLOBAL memory = GlobalAlloc(GMEM_MOVEABLE, (wcslen(text) + 1) * sizeof *text);
    wcscpy(GlobalLock(memory), text);
    GlobalUnlock(memory);
    while (!OpenClipboard(window)) Sleep(1);
    EmptyClipboard();
    SetClipboardData(CF_UNICODETEXT, memory);
    CloseClipboard();
}

static void print_clipboard(HWND window) {
    while (!OpenClipboard(window)) Sleep(1);
    HGLOBAL memory = GetClipboardData(CF_UNICODETEXT);
    if (memory) {
        printf("clipboard ");
        print_text(stdout, GlobalLock(memory));
        printf("\n");
        GlobalUnlock(memory);
    }
    CloseClipboard();
}

static void hold_clipboard(HWND window) {
    while (!OpenClipboard(window)) Sleep(1);
    printf("holding\n");
    fflush(stdout);
    Sleep(300);
    CloseClipboard();
}

static void on_key(HWND window, WPARAM key, WORD details) {
    const char *kind = details & KF_UP ? "up" : details & KF_REPEAT ? "repeat" : "down";
    unsigned scan_code = (details & KF_EXTENDED ? 0xe000 : 0) | LOBYTE(details);
    printf("key %s %x as %x\n", kind, scan_code, (unsigned)key);
    if (details & (KF_UP | KF_REPEAT)) return;
    if (key == 'C') copy(window, L"gr\u00fc\u00dfe\r\n\u4e16\u754c");
    if (key == 'H') hold_clipboard(window);
    if (key == 'O') {
        colour = ORANGE;
        InvalidateRect(window, NULL, FALSE);
    }
}

static void on_button(const char *name, LPARAM place) {
    printf("button %s at %d,%d\n", name, GET_X_LPARAM(place), GET_Y_LPARAM(place));
}

// Wine makes X's pointer follow a move that a program sends, and takes X's report of that for the user's
// own move. A late report would undo the next move, so only what programs send is let through.
static LRESULT CALLBACK drop_moves_from_x(int code, WPARAM message, LPARAM event) {
    if (code == HC_ACTION && !(((MSLLHOOKSTRUCT *)event)->flags & LLMHF_INJECTED)) return 1;
    return CallNextHookEx(NULL, code, message, event);
}

static void paint(HWND window) {
    PAINTSTRUCT painting;
    HDC context = BeginPaint(window, &painting);
    SetDCBrushColor(context, colour);
    FillRect(context, &painting.rcPaint, GetStockObject(DC_BRUSH));
    EndPaint(window, &painting);
}

static LRESULT CALLBACK on_message(HWND window, UINT message, WPARAM word, LPARAM details) {
    switch (message) {
    case WM_KEYDOWN:
    case WM_KEYUP:
    case WM_SYSKEYDOWN:
    case WM_SYSKEYUP: on_key(window, word, HIWORD(details)); break;
    case WM_CHAR: printf("text %x\n", (unsigned)word); break;
    case WM_LBUTTONDOWN: on_button("left", details); break;
    case WM_LBUTTONUP: on_button("left up", details); break;
    case WM_RBUTTONDOWN: on_button("right", details); break;
    case WM_MBUTTONDOWN: on_button("middle", details); break;
    case WM_XBUTTONDOWN: on_button(HIWORD(word) == XBUTTON1 ? "back" : "forward", details); break;
    case WM_MOUSEWHEEL: printf("wheel up %d\n", GET_WHEEL_DELTA_WPARAM(word)); break;
    case WM_MOUSEHWHEEL: printf("wheel right %d\n", GET_WHEEL_DELTA_WPARAM(word)); break;
    case WM_CLIPBOARDUPDATE: print_clipboard(window); break;
    case WM_PAINT: paint(window); break;
    case WM_CLOSE:
        fclose(fopen("closed", "w"));
        PostQuitMessage(0);
        break;
    default: return DefWindowProcW(window, message, word, details);
    }
    fflush(stdout);
    return 0;
}

static int launch(int count, wchar_t **words) {
    FILE *file = _wfopen(words[0], L"wb");
    for (int index = 1; index < count; index++) {
        print_text(file, words[index]);
        fprintf(file, "\n");
    }
    fclose(file);
    wchar_t path[MAX_PATH];
    GetModuleFileNameW(NULL, path, MAX_PATH);
    STARTUPINFOW startup = {.cb = sizeof startup};
    PROCESS_INFORMATION process;
    return !CreateProcessW(path, NULL, NULL, NULL, FALSE, 0, NULL, NULL, &startup, &process);
}

int wmain(int count, wchar_t **words) {
    if (count > 2) return launch(count - 2, words + 2);
    WNDCLASSW class = {.lpfnWndProc = on_message, .lpszClassName = L"game"};
    class.hCursor = LoadCursor(NULL, IDC_ARROW);
    RegisterClassW(&class);
    int width = GetSystemMetrics(SM_CXSCREEN), height = GetSystemMetrics(SM_CYSCREEN);
    HWND window = CreateWindowW(L"game", L"game", WS_POPUP | WS_VISIBLE, 0, 0, width, height, NULL,
                                NULL, NULL, NULL);
    SetWindowsHookExW(WH_MOUSE_LL, drop_moves_from_x, GetModuleHandleW(NULL), 0);
    SetForegroundWindow(window);
    AddClipboardFormatListener(window);
    UpdateWindow(window);
    printf("ready\n");
    fflush(stdout);
    for (MSG message; GetMessageW(&message, NULL, 0, 0) > 0;) {
        TranslateMessage(&message);
        DispatchMessageW(&message);
    }
    return 0;
}
