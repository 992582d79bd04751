// The pass that turns decoded planes into upright RGB at their own size. It follows the native player's
// shaders/glsl/include/present_picture.glsl, and compiles the same tone mapping.

import { type PictureFormat, type Plane, toneMappingShader } from "../../pkg/ondine";
import { wasmMemory } from "../module";
import { COVER_TARGET, fill, makeProgram, makeTexture, type Size } from "./gl";

const PLANE_NAMES = ["luma", "cb", "cr"];

export class ColourPass {
  private readonly program: WebGLProgram;
  private readonly textures: { texture: WebGLTexture; size: Size }[];

  constructor(
    private readonly gl: WebGL2RenderingContext,
    private readonly format: PictureFormat,
  ) {
    this.program = makeProgram(gl, vertexShader(format), fragmentShader(format));
    gl.useProgram(this.program);
    this.textures = format.planeSizes.map((size, index) => {
      gl.uniform1i(gl.getUniformLocation(this.program, PLANE_NAMES[index] ?? ""), index);
      const isFiltered = index > 0 && isSubsampled(format) && !format.isDeep;
      const texture = makeTexture(gl, format.isDeep ? gl.R16UI : gl.R8, size, isFiltered ? gl.LINEAR : gl.NEAREST);
      return { texture, size };
    });
  }

  draw(planes: Plane[], target: WebGLFramebuffer | null): void {
    const { gl, format } = this;
    const { buffer } = wasmMemory();
    gl.pixelStorei(gl.UNPACK_ALIGNMENT, 1);
    this.textures.forEach(({ texture, size: [width, height] }, index) => {
      const plane = planes[index];
      if (!plane) return;
      const rowLength = format.isDeep ? plane.stride / 2 : plane.stride;
      const length = rowLength * (height - 1) + width;
      const samples = new (format.isDeep ? Uint16Array : Uint8Array)(buffer, plane.address, length);
      const [layout, type] = format.isDeep ? [gl.RED_INTEGER, gl.UNSIGNED_SHORT] : [gl.RED, gl.UNSIGNED_BYTE];
      gl.activeTexture(gl.TEXTURE0 + index);
      gl.bindTexture(gl.TEXTURE_2D, texture);
      gl.pixelStorei(gl.UNPACK_ROW_LENGTH, rowLength);
      gl.texSubImage2D(gl.TEXTURE_2D, 0, 0, 0, width, height, layout, type, samples);
    });
    gl.useProgram(this.program);
    fill(gl, target, format.uprightSize);
  }

  delete(): void {
    this.gl.deleteProgram(this.program);
    for (const { texture } of this.textures) this.gl.deleteTexture(texture);
  }
}

function isSubsampled(format: PictureFormat): boolean {
  return format.chromaShifts[0] > 0;
}

/** A GLSL literal of a float, or of a vector of them. */
function literal(...values: number[]): string {
  const terms = values.map((value) => value.toExponential(9)).join(", ");
  return values.length === 1 ? `(${terms})` : `vec${values.length}(${terms})`;
}

/** Gives each pixel its place in the luma plane and in the chroma planes, from 0 to 1. */
function vertexShader(format: PictureFormat): string {
  const [lumaSize = [1, 1], chromaSize = lumaSize] = format.planeSizes;
  return `${COVER_TARGET}
const int SWAP_AXES = 1, REVERSE_ACROSS = 2, REVERSE_DOWN = 4;
const int ORIENTATION = ${format.orientation};
const vec2 IS_HALVED = ${literal(...format.chromaShifts)}, SITE = ${literal(...format.chromaSite)};
out vec2 lumaAt, chromaAt;

void main() {
  vec2 at = coverTarget();
  at.y = 1.0 - at.y;
  if ((ORIENTATION & SWAP_AXES) != 0) at = at.yx;
  if ((ORIENTATION & REVERSE_ACROSS) != 0) at.x = 1.0 - at.x;
  if ((ORIENTATION & REVERSE_DOWN) != 0) at.y = 1.0 - at.y;
  lumaAt = at;
  vec2 pixel = at * ${literal(...lumaSize)};
  chromaAt = mix(pixel, pixel / 2.0 + (1.0 - SITE) / 4.0, IS_HALVED) / ${literal(...chromaSize)};
}`;
}

/** The GPU's own filter interpolates chroma of 8 bits. */
const SAMPLE_BYTES = `
uniform sampler2D luma, cb, cr;
float code(sampler2D plane, vec2 at) { return 255.0 * texture(plane, at).r; }
float interpolated(sampler2D plane, vec2 at) { return code(plane, at); }`;

/** WebGL 2 has 16-bit samples only as integers, which it does not filter. */
const SAMPLE_WORDS = `
uniform usampler2D luma, cb, cr;
float code(usampler2D plane, vec2 at) { return float(texture(plane, at).r); }
float interpolated(usampler2D plane, vec2 at) {
  vec2 size = vec2(textureSize(plane, 0)), place = at * size - 0.5, share = fract(place);
  vec2 low = (floor(place) + 0.5) / size, high = low + 1.0 / size;
  float above = mix(code(plane, low), code(plane, vec2(high.x, low.y)), share.x);
  float below = mix(code(plane, vec2(low.x, high.y)), code(plane, high), share.x);
  return mix(above, below, share.y);
}`;

/** The format is compiled in, so that a software renderer runs nothing that this picture does not need. */
function fragmentShader(format: PictureFormat): string {
  const chroma = isSubsampled(format) ? "interpolated" : "code";
  return `
const uint TRANSFER = ${format.transfer}u, GAMUT = ${format.gamut}u;
${toneMappingShader()}
${format.isDeep ? SAMPLE_WORDS : SAMPLE_BYTES}
const bool IS_GREY = ${format.planeSizes.length === 1}, IS_RGB = ${format.isRgb};
const float GAIN = ${literal(format.lumaGain)}, OFFSET = ${literal(format.lumaOffset)};
const float NEUTRAL = ${literal(format.neutral)};
const vec4 FACTORS = ${literal(...format.factors)};
in vec2 lumaAt, chromaAt;
out vec4 colour;

vec3 signal() {
  float first = code(luma, lumaAt);
  if (IS_GREY) return vec3(first * GAIN + OFFSET);
  vec2 others = vec2(${chroma}(cb, chromaAt), ${chroma}(cr, chromaAt));
  if (IS_RGB) return vec3(first, others) * GAIN;
  others -= NEUTRAL;
  return first * GAIN + OFFSET + vec3(FACTORS.x * others.y, dot(FACTORS.yz, others), FACTORS.w * others.x);
}

void main() {
  vec3 value = clamp(signal(), 0.0, 1.0);
  colour = vec4(TRANSFER == DISPLAY && GAMUT == DISPLAY ? value : toneMapped(value), 1.0);
}`;
}
