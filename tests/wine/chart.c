// Fills the screen with a window in which every pixel's colour tells its place: red is x, green is y, and
// blue is 200. A picture that is flipped, sheared or has its channels swapped cannot pass for it.

#include <stdio.h>
#include <windows.h>

// The host's notification makes Wine open a tray and a balloon, which would cover the chart.
static BOOL CALLBACK hide_other(HWND window, LPARAM chart) {
    if (window != (HWND)chart && IsWindowVisible(window)) ShowWindow(window, SW_HIDE);
    return TRUE;
}

static LRESULT CALLBACK on_message(HWND window, UINT message, WPARAM word, LPARAM details) {
    if (message == WM_TIMER) {
        EnumWindows(hide_other, (LPARAM)window);
        // Wine reports the pointer of the foreground window.
        SetForegroundWindow(window);
    }
    if (message != WM_PAINT) return DefWindowProcW(window, message, word, details);
    PAINTSTRUCT painting;
    HDC context = BeginPaint(window, &painting);
    for (int y = painting.rcPaint.top; y < painting.rcPaint.bottom; y++)
        for (int x = painting.rcPaint.left; x < painting.rcPaint.right; x++)
            SetPixelV(context, x, y, RGB(x, y, 200));
    EndPaint(window, &painting);
    return 0;
}

int main(void) {
    WNDCLASSW class = {.lpfnWndProc = on_message, .lpszClassName = L"chart"};
    class.hCursor = LoadCursor(NULL, IDC_ARROW);
    RegisterClassW(&class);
    int width = GetSystemMetrics(SM_CXSCREEN), height = GetSystemMetrics(SM_CYSCREEN);
    HWND window = CreateWindowW(L"chart", L"chart", WS_POPUP | WS_VISIBLE, 0, 0, width, height, NULL,
                                NULL, NULL, NULL);
    SetTimer(window, 1, 100, NULL);
    UpdateWindow(window);
    printf("ready\n");
    fflush(stdout);
    for (MSG message; GetMessageW(&message, NULL, 0, 0) > 0;) DispatchMessageW(&message);
    return 0;
}
