// The little of WebGL that the passes share. Each pass draws one triangle that covers its target.

export type Size = [width: number, height: number];

const HEADER = `#version 300 es
precision highp float;
precision highp int;
precision highp sampler2D;
precision highp usampler2D;
`;

/** GLSL for a vertex shader: places this vertex, and returns where it lies, from 0 to 1 within the target. */
export const COVER_TARGET = `
vec2 coverTarget() {
  vec2 corner = vec2(gl_VertexID & 1, gl_VertexID >> 1) * 2.0;
  gl_Position = vec4(2.0 * corner - 1.0, 0.0, 1.0);
  return corner;
}`;

export function makeProgram(gl: WebGL2RenderingContext, vertex: string, fragment: string): WebGLProgram {
  const program = gl.createProgram();
  const stages: [GLenum, string][] = [
    [gl.VERTEX_SHADER, vertex],
    [gl.FRAGMENT_SHADER, fragment],
  ];
  const shaders = stages.flatMap(([stage, source]) => {
    const shader = gl.createShader(stage);
    if (!shader) return [];
    gl.shaderSource(shader, HEADER + source);
    gl.compileShader(shader);
    gl.attachShader(program, shader);
    return [shader];
  });
  gl.linkProgram(program);
  if (!gl.getProgramParameter(program, gl.LINK_STATUS) && !gl.isContextLost()) {
    const logs = [...shaders.map((shader) => gl.getShaderInfoLog(shader)), gl.getProgramInfoLog(program)];
    throw new Error(`a shader did not compile: ${logs.join(" ")}`);
  }
  for (const shader of shaders) gl.deleteShader(shader);
  return program;
}

export function makeTexture(gl: WebGL2RenderingContext, format: GLenum, size: Size, filter: GLenum): WebGLTexture {
  const largest: number = gl.getParameter(gl.MAX_TEXTURE_SIZE) ?? Number.POSITIVE_INFINITY;
  if (Math.max(...size) > largest) throw new Error(`this GPU takes pictures of at most ${largest} pixels a side`);
  const texture = gl.createTexture();
  gl.bindTexture(gl.TEXTURE_2D, texture);
  gl.texStorage2D(gl.TEXTURE_2D, 1, format, ...size);
  gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, filter);
  gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MAG_FILTER, filter);
  gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_WRAP_S, gl.CLAMP_TO_EDGE);
  gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_WRAP_T, gl.CLAMP_TO_EDGE);
  return texture;
}

/** Runs the current program on every pixel of `target`, where `null` is the canvas. */
export function fill(gl: WebGL2RenderingContext, target: WebGLFramebuffer | null, size: Size): void {
  gl.bindFramebuffer(gl.FRAMEBUFFER, target);
  gl.viewport(0, 0, ...size);
  gl.drawArrays(gl.TRIANGLES, 0, 3);
}
