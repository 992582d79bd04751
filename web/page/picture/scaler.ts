// Scaling by Catmull-Rom, across and then down, as the native player does.

import { COVER_TARGET, fill, makeProgram, makeTexture, type Size } from "./gl";

const VERTEX = `${COVER_TARGET}
void main() { coverTarget(); }`;

const FRAGMENT = `
uniform sampler2D source;
uniform ivec2 axis;
// Source pixels for each target pixel, along the axis.
uniform float ratio;
out vec4 colour;

float catmullRom(float offset) {
  float d = min(abs(offset), 2.0);
  return d < 1.0 ? (1.5 * d - 2.5) * d * d + 1.0 : ((2.5 - 0.5 * d) * d - 4.0) * d + 2.0;
}

void main() {
  float centre = dot(gl_FragCoord.xy, vec2(axis)) * ratio - 0.5;
  // To shrink a picture, the filter is widened so that every source pixel counts.
  float stretch = max(ratio, 1.0);
  ivec2 line = ivec2(gl_FragCoord.xy) * (1 - axis), extent = textureSize(source, 0) * axis;
  int first = max(int(floor(centre - 2.0 * stretch)) + 1, 0);
  int last = min(int(floor(centre + 2.0 * stretch)), extent.x + extent.y - 1);
  // The fourth component sums the weights. At an edge, the pixels that exist share all of the weight.
  vec4 sum = vec4(0.0);
  for (int index = first; index <= last; index++) {
    sum += catmullRom((float(index) - centre) / stretch) * vec4(texelFetch(source, line + index * axis, 0).rgb, 1.0);
  }
  colour = sum / sum.a;
}`;

/** A picture between two passes, with 10 bits a component. */
interface Stage {
  size: Size;
  texture: WebGLTexture;
  framebuffer: WebGLFramebuffer;
}

export class Scaler {
  private readonly program: WebGLProgram;
  private readonly axis: WebGLUniformLocation | null;
  private readonly ratio: WebGLUniformLocation | null;
  private upright: Stage | undefined;
  private across: Stage | undefined;

  constructor(private readonly gl: WebGL2RenderingContext) {
    this.program = makeProgram(gl, VERTEX, FRAGMENT);
    this.axis = gl.getUniformLocation(this.program, "axis");
    this.ratio = gl.getUniformLocation(this.program, "ratio");
  }

  /** Has `drawSource` draw a picture of the size `source`, and scales that to the canvas. */
  draw(source: Size, target: Size, drawSource: (framebuffer: WebGLFramebuffer) => void): void {
    const { gl } = this;
    this.upright = this.resized(this.upright, source);
    this.across = this.resized(this.across, [target[0], source[1]]);
    drawSource(this.upright.framebuffer);

    gl.useProgram(this.program);
    gl.activeTexture(gl.TEXTURE0);
    gl.bindTexture(gl.TEXTURE_2D, this.upright.texture);
    gl.uniform2i(this.axis, 1, 0);
    gl.uniform1f(this.ratio, source[0] / target[0]);
    fill(gl, this.across.framebuffer, this.across.size);

    gl.bindTexture(gl.TEXTURE_2D, this.across.texture);
    gl.uniform2i(this.axis, 0, 1);
    gl.uniform1f(this.ratio, source[1] / target[1]);
    fill(gl, null, target);
  }

  private resized(old: Stage | undefined, size: Size): Stage {
    const { gl } = this;
    if (old?.size[0] === size[0] && old.size[1] === size[1]) return old;
    gl.deleteFramebuffer(old?.framebuffer ?? null);
    gl.deleteTexture(old?.texture ?? null);
    const texture = makeTexture(gl, gl.RGB10_A2, size, gl.NEAREST);
    const framebuffer = gl.createFramebuffer();
    gl.bindFramebuffer(gl.FRAMEBUFFER, framebuffer);
    gl.framebufferTexture2D(gl.FRAMEBUFFER, gl.COLOR_ATTACHMENT0, gl.TEXTURE_2D, texture, 0);
    return { size, texture, framebuffer };
  }
}
