// Joins the workers, the input devices and what is shown. Each event changes some state and calls `update`,
// which derives everything else from it.

import type { Phase } from "../pkg/ondine";
import { Grabs } from "./grabs";
import { HostState } from "./host";
import { Controls } from "./input/controls";
import { cursorStyle } from "./input/cursor";
import { Gamepads } from "./input/gamepads";
import { type Chord, listenToKeyboard } from "./input/keyboard";
import { Mouse } from "./input/mouse";
import { Touch } from "./input/touch";
import type { FromNetwork, FromPicture, ToNetwork } from "./messages";
import { compileModule } from "./module";
import { isTouchScreen, LEAST_REFRESH_RATE, measureRefreshRate, WakeLock } from "./screen";
import { loadSettings, recall, remember, saveSettings } from "./settings";
import { Speaker } from "./speaker";
import { Stage } from "./stage";
import { canPlaySound } from "./support";
import type { Gate } from "./ui/gate";
import { ScreenKeyboard } from "./ui/keyboard";
import { Menu, type MenuContext } from "./ui/menu";
import { navigate, type Step } from "./ui/navigation";
import { Notices } from "./ui/notices";
import { Overlay } from "./ui/overlay";
import { Toolbar } from "./ui/toolbar";
import { wishesFor } from "./wishes";
import { startWorkers, type Workers } from "./workers";

/** Whether the host admitted this browser last time. It only chooses what is shown until the host answers. */
const WAS_PAIRED = "paired";

export class Player {
  private readonly settings = loadSettings();
  private readonly host = new HostState();
  private readonly notices = new Notices();
  private readonly overlay = new Overlay();
  private readonly wakeLock = new WakeLock();
  private readonly controls = new Controls((command) => this.send(command));
  private readonly keyboard = new ScreenKeyboard(this.controls);
  private readonly gamepads = new Gamepads(this.controls, {
    onMenu: () => this.perform("Menu"),
    onStep: (step) => this.step(step),
  });
  private readonly toolbar = new Toolbar({
    openMenu: () => this.perform("Menu"),
    toggleKeyboard: () => this.keyboard.show(!this.keyboard.isShown),
    toggleFullscreen: () => this.perform("Fullscreen"),
  });
  private readonly menu = new Menu(() => this.menuContext(), this.settings, {
    perform: (chord) => this.perform(chord),
    showKeyboard: () => this.keyboard.show(true),
    startApp: (name) => {
      this.send({ type: "startApp", name });
      this.notices.announce(`Starting ${name}…`);
    },
    endApp: (name) => this.send({ type: "endApp", name }),
    onSettingsChange: () => this.applySettings(),
    onClose: () => this.update(),
  });
  private readonly workers: Workers;
  private readonly stage: Stage;
  private readonly mouse: Mouse;
  private readonly touch: Touch;
  private readonly grabs: Grabs;
  private readonly speaker: Speaker;
  private refreshRate = LEAST_REFRESH_RATE;
  private canPlaySound = false;
  private hasFocus = true;
  private hasLeft = false;

  constructor(
    canvas: HTMLCanvasElement,
    area: HTMLElement,
    private readonly gate: Gate,
  ) {
    const module = compileModule();
    this.workers = startWorkers(module, canvas, (cause) => {
      this.follow({ type: "ended" });
      gate.showFailure(cause);
      this.update();
    });
    this.workers.network.onmessage = ({ data }): void => this.onNetwork(data);
    this.workers.picture.onmessage = ({ data }): void => this.onPicture(data);
    this.stage = new Stage(area, canvas, () => this.layOut());
    this.mouse = new Mouse(this.stage, this.controls);
    this.touch = new Touch(this.stage, this.controls);
    const update = (): void => this.update();
    this.grabs = new Grabs(this.mouse, (text) => this.notices.announce(text), update);
    this.speaker = new Speaker(module, this.workers.samples, update);
    listenToKeyboard(this.controls, (chord) => this.perform(chord));
    area.after(this.overlay.element, this.notices.element, this.toolbar.element);
    document.body.append(this.keyboard.element, this.menu.element);

    for (const type of ["focus", "blur"]) {
      addEventListener(type, () => {
        this.hasFocus = type === "focus";
        update();
      });
    }
    document.addEventListener("visibilitychange", update);
    measureRefreshRate().then((rate) => {
      this.refreshRate = rate;
      update();
    }, reportError);
    canPlaySound().then((can) => {
      this.canPlaySound = can;
      update();
    }, reportError);

    if (recall(WAS_PAIRED)) gate.showConnecting();
    else gate.askForPin();
    update();
  }

  send(message: ToNetwork): void {
    this.workers.network.postMessage(message);
  }

  private onNetwork(message: FromNetwork): void {
    const { host } = this;
    switch (message.type) {
      case "link":
        this.overlay.setLink(message.figures);
        return;
      case "rumble":
        this.gamepads.rumble(message);
        return;
      case "pointer":
        host.pointer = message.pointer;
        this.drawPointer();
        return;
      case "news":
        this.notices.announce(message.text);
        return;
      case "malformedPin":
        this.gate.showMalformedPin();
        return;
      case "sound":
        this.speaker.open().catch((error: unknown) => this.notices.announce(`The sound cannot be played: ${error}`));
        return;
      case "admitted":
        host.startSession();
        this.controls.release();
        break;
      case "phase":
        this.follow(message.phase);
        break;
      case "offer":
        host.offer = message;
        this.menu.refresh();
        break;
      case "awaited":
        host.awaited = message.text;
        break;
    }
    this.drawPointer();
    this.update();
  }

  private follow(phase: Phase): void {
    const { host } = this;
    host.phase = phase;
    this.gate.follow(phase, this.hasLeft);
    if (phase.type === "connected") {
      [host.name, this.hasLeft] = [phase.host, false];
      remember(WAS_PAIRED, true);
    } else if (this.gate.isShown) {
      if (phase.type === "needsPin" || phase.type === "refused") remember(WAS_PAIRED, false);
      host.hasShown = false;
      this.grabs.capturesMouse = false;
      this.menu.close();
      this.workers.picture.postMessage({ type: "clear" });
    }
    document.title = this.gate.isShown ? "Ondine" : `${host.name} – Ondine`;
  }

  private onPicture(message: FromPicture): void {
    if (message.type === "frames") {
      this.overlay.add(message.frames);
    } else if (message.type === "placed") {
      this.stage.place(message.placement);
      this.drawPointer();
    } else if (message.type === "stream") {
      if (!this.host.hasShown && this.settings.sound && !this.canPlaySound) {
        this.notices.announce("There is no sound, since this browser has no Opus decoder in WebCodecs");
      }
      this.overlay.heading = message.heading;
      [this.host.isInteractive, this.host.hasShown] = [message.isInteractive, true];
      this.drawPointer();
      this.update();
    }
  }

  private update(): void {
    const { host, settings, menu, speaker } = this;
    const isStreaming = !this.gate.isShown;
    const isInFront = isStreaming && !menu.isOpen;
    this.controls.setOpen(isInFront && host.isConnected && host.takesInput && this.hasFocus && !document.hidden);
    if (!this.controls.isOpen) this.keyboard.release();
    if (!isStreaming || host.offer?.takesInput === false) this.keyboard.show(false);
    this.grabs.pause(!isInFront);
    this.touch.isTrackpad = settings.touch === "trackpad";
    this.wakeLock.hold(host.isConnected);

    const askForSound = settings.sound && speaker.needsGesture;
    const gesture = isTouchScreen() ? "Tap the picture" : "Click or press a key";
    this.notices.setLasting(
      isStreaming ? (host.notice ?? (askForSound ? `${gesture} for sound` : undefined)) : undefined,
    );
    this.overlay.show(isStreaming && settings.statistics);
    this.toolbar.show(isStreaming, host.takesInput);
    this.stage.element.classList.toggle("stale", host.phase.type === "reconnecting");

    // Until its offer comes, a host is taken for the usual kind, to spare it a change of capture.
    const drawsPointer = (host.offer?.takesInput ?? true) && !this.grabs.capturesMouse && !isTouchScreen();
    const { refreshRate, canPlaySound } = this;
    this.send({ type: "wish", wishes: wishesFor(settings, { refreshRate, canPlaySound, drawsPointer }) });
    this.send({ type: "audible", isAudible: speaker.isAudible });
  }

  private layOut(): void {
    this.workers.picture.postMessage({ type: "layout", ...this.stage.size });
    this.update();
  }

  private applySettings(): void {
    saveSettings(this.settings);
    this.update();
  }

  private drawPointer(): void {
    const { host } = this;
    const { canvas } = this.stage;
    const isHosts = host.isConnected && host.takesInput && host.hasShown;
    canvas.style.cursor = isHosts ? cursorStyle(host.pointer, canvas.clientWidth) : "";
  }

  private menuContext(): MenuContext {
    const { name, apps, takesInput, offer } = this.host;
    const capturesMouse = takesInput && this.mouse.canCapture ? this.grabs.capturesMouse : undefined;
    return { host: name, apps, capturesMouse, takesInput, takesPaste: offer?.takesPaste ?? false };
  }

  private step(step: Step): void {
    document.body.classList.add("uses-pad");
    if (this.menu.isOpen && step === "back") this.menu.back();
    else if (this.menu.isOpen) navigate(this.menu.element, step);
    else if (this.gate.isShown) navigate(this.gate.element, step);
  }

  private perform(chord: Chord): void {
    if (this.gate.isShown && chord !== "Fullscreen") return;
    switch (chord) {
      case "Menu":
        if (this.menu.isOpen) this.menu.close();
        else this.menu.open();
        break;
      case "Fullscreen":
        this.grabs.toggleFullscreen(this.host.takesInput).catch(reportError);
        break;
      case "Capture":
        if (this.host.takesInput) this.grabs.toggleCapture();
        this.menu.close();
        break;
      case "Paste":
        this.paste();
        break;
      case "Statistics":
        this.settings.statistics = !this.settings.statistics;
        this.applySettings();
        break;
      case "Disconnect":
        this.hasLeft = true;
        this.send({ type: "leave" });
        break;
    }
    this.update();
  }

  private paste(): void {
    if (!this.host.offer?.takesPaste) {
      this.notices.announce("This host takes no pasted text");
      return;
    }
    // The chord's own keys are still down, and would change the host's shortcut for pasting.
    this.controls.release();
    navigator.clipboard.readText().then(
      (text) => this.send({ type: "paste", text }),
      () => this.notices.announce("The browser did not let the page read the clipboard"),
    );
  }
}
