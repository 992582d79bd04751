// Fitting HDR and wide-gamut colours to an ordinary display. The including file declares TRANSFER and GAMUT.
// The browser player compiles this file too, so it keeps to GLSL ES 3.00.
// Scalar twin: stream/src/display/light.rs.

const uint DISPLAY = 0u, PQ = 1u, HLG = 2u;
const uint BT2020 = 1u, P3 = 2u;
const float REFERENCE_WHITE = 203.0;
const float KNEE = 0.5;
const mat3 BT2020_TO_BT709 =
    mat3(1.6605, -0.1246, -0.0182, -0.5876, 1.1329, -0.1006, -0.0728, -0.0083, 1.1187);
const mat3 P3_TO_BT709 = mat3(1.2249, -0.0421, -0.0196, -0.2249, 1.0421, -0.0786, 0.0, 0.0, 1.0983);

// `pow` is undefined at zero on some devices.
vec3 power(vec3 base, float exponent) {
    return pow(max(base, 1e-20), vec3(exponent));
}

// Light as a share of reference white.
vec3 linear(vec3 value) {
    if (TRANSFER == PQ) {
        vec3 root = power(value, 1.0 / 78.84375);
        vec3 ratio = (root - 0.8359375) / (18.8515625 - 18.6875 * root);
        return power(ratio, 1.0 / 0.15930176) * 10000.0 / REFERENCE_WHITE;
    }
    if (TRANSFER == HLG) {
        vec3 bright = (exp((value - 0.5599107) / 0.17883277) + 0.28466892) / 12.0;
        vec3 scene = mix(bright, value * value / 3.0, lessThanEqual(value, vec3(0.5)));
        return scene * power(vec3(dot(vec3(0.2627, 0.6780, 0.0593), scene)), 0.2) * 1000.0 / REFERENCE_WHITE;
    }
    return mix(power((value + 0.055) / 1.055, 2.4), value / 12.92, lessThanEqual(value, vec3(0.04045)));
}

vec3 toneMapped(vec3 value) {
    vec3 light = linear(value);
    if (GAMUT == BT2020) light = BT2020_TO_BT709 * light;
    if (GAMUT == P3) light = P3_TO_BT709 * light;
    float peak = max(light.r, max(light.g, light.b));
    if (TRANSFER != DISPLAY && peak > KNEE) {
        float excess = (peak - KNEE) / (1.0 - KNEE);
        light *= (KNEE + (1.0 - KNEE) * excess / (1.0 + excess)) / peak;
    }
    light = clamp(light, 0.0, 1.0);
    return mix(1.055 * power(light, 1.0 / 2.4) - 0.055, 12.92 * light, lessThanEqual(light, vec3(0.0031308)));
}
