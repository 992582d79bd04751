// Makes a player's picture from the duplicated desktop: upright, with the pointer, and as HDR10 if
// the desktop is HDR. One triangle covers the target, and each pixel reads one texel of each texture.
//
// Wine runs this in the tests, and its compiler has neither function calls nor `?:`.

// Filled from `Constants` in compose.rs.
cbuffer Constants : register(b0) {
    // The dot products of these with (x, y, 1, 0) are the desktop's texel for the pixel at x, y.
    float4 texel_x;
    float4 texel_y;
    // Where the pointer's top left corner lies in the picture.
    float2 pointer_corner;
    // The scRGB value with which Windows shows the white of SDR programs.
    float sdr_white;
};

Texture2D<float4> desktop : register(t0);
// Its colours are multiplied by their alpha. Direct3D reads zero outside it, and if it is not bound.
Texture2D<float4> pointer : register(t1);

// The corners go clockwise, or Direct3D would cull the triangle.
float4 cover_target(uint vertex : SV_VertexID) : SV_Position {
    return float4(float(vertex & 1) * 4.0 - 1.0, 1.0 - float(vertex & 2) * 2.0, 0.0, 1.0);
}

#define LOAD_TEXELS \
    float4 pixel = float4(floor(position.xy), 1.0, 0.0); \
    float3 behind = desktop.Load(int3(dot(texel_x, pixel), dot(texel_y, pixel), 0)).rgb; \
    float4 over = pointer.Load(int3(pixel.xy - pointer_corner, 0));

// From 8-bit sRGB to the same.
float4 compose_sdr(float4 position : SV_Position) : SV_Target {
    LOAD_TEXELS
    return float4(over.rgb + behind * (1.0 - over.a), 1.0);
}

// From scRGB, which is linear light with the primaries of BT.709, to PQ with those of BT.2020.
float4 compose_hdr(float4 position : SV_Position) : SV_Target {
    LOAD_TEXELS
    // From here on, 1 is the white of SDR programs and of the pointer.
    float3 pointer_light = pow(max(over.rgb / max(over.a, 1e-6), 1e-6), 2.2) * over.a;
    float3 light = pointer_light + behind / sdr_white * (1.0 - over.a);
    // ITU-R BT.2087. Colours beyond BT.709 are negative in scRGB, so nothing is clamped before this.
    float3 wide = float3(
        dot(light, float3(0.627404, 0.329283, 0.043313)),
        dot(light, float3(0.069097, 0.919541, 0.011362)),
        dot(light, float3(0.016391, 0.088013, 0.895596)));
    // ITU-R BT.2408 puts that white at 203 of PQ's 10,000 cd/m2, which is where players expect it.
    float3 share = min(max(wide * (203.0 / 10000.0), 1e-12), 1.0);
    // SMPTE ST 2084.
    float3 power = pow(share, 0.1593017578125);
    return float4(pow((0.8359375 + 18.8515625 * power) / (1.0 + 18.6875 * power), 78.84375), 1.0);
}
