// WebGL helpers: shader programs and triangle meshes.

/** Returns a function that makes the program current, and sets uniforms by name. */
export function program(gl, vertex, fragment) {
  const linked = gl.createProgram();
  for (const [kind, source] of [[gl.VERTEX_SHADER, vertex], [gl.FRAGMENT_SHADER, fragment]]) {
    const shader = gl.createShader(kind);
    gl.shaderSource(shader, `#version 300 es\nprecision highp float;\n${source}`);
    gl.compileShader(shader);
    gl.attachShader(linked, shader);
  }
  gl.linkProgram(linked);
  if (!gl.getProgramParameter(linked, gl.LINK_STATUS)) throw new Error(gl.getProgramInfoLog(linked));
  const places = {};
  return (uniforms) => {
    gl.useProgram(linked);
    for (const [name, value] of Object.entries(uniforms)) {
      const place = (places[name] ??= gl.getUniformLocation(linked, name));
      if (value.length === 16) gl.uniformMatrix4fv(place, false, value);
      else gl[`uniform${value.length}fv`](place, value);
    }
  };
}

/** Triangles to `draw` and `dispose`, whose vertices have `width` attributes of 3 numbers. */
export function triangles(gl, vertices, width, indices) {
  const [array, buffers] = [gl.createVertexArray(), [gl.createBuffer(), gl.createBuffer()]];
  gl.bindVertexArray(array);
  gl.bindBuffer(gl.ARRAY_BUFFER, buffers[0]);
  gl.bufferData(gl.ARRAY_BUFFER, new Float32Array(vertices), gl.STATIC_DRAW);
  gl.bindBuffer(gl.ELEMENT_ARRAY_BUFFER, buffers[1]);
  gl.bufferData(gl.ELEMENT_ARRAY_BUFFER, new Uint32Array(indices), gl.STATIC_DRAW);
  for (let i = 0; i < width; i++) {
    gl.enableVertexAttribArray(i);
    gl.vertexAttribPointer(i, 3, gl.FLOAT, false, 12 * width, 12 * i);
  }
  const count = indices.length;
  return {
    draw() {
      gl.bindVertexArray(array);
      gl.drawElements(gl.TRIANGLES, count, gl.UNSIGNED_INT, 0);
    },
    dispose() {
      gl.deleteVertexArray(array);
      for (const buffer of buffers) gl.deleteBuffer(buffer);
    },
  };
}

export const square = (gl) => triangles(gl, [-1, -1, 0, 1, -1, 0, 1, 1, 0, -1, 1, 0], 1, [0, 1, 2, 0, 2, 3]);
