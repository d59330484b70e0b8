## Bodies of special functions. `f` is a `FunctionBody`.
<%namespace name="helpers" file="helpers.mako"/>
<%!
    import math

    # erfinv(a) / a, by the bits of the float, with w = -log(1 - a * a): polynomials in w - 2 for
    # w up to 4, in sqrt(w) - 3 up to 16, and in sqrt(w) - 5 beyond, which float32 never reaches.
    CENTRE = {
        32: [
            8.3488196e-08, 2.3112217e-07, -5.0156477e-06, 7.767373e-06, 0.00021634165,
            -0.0016922685, -0.0019685165, 0.24976808, 1.3772153,
        ],
        64: [
            -2.5124749223307484e-18, -3.411877967740156e-17, 3.0909653733568566e-16,
            1.2223842976620044e-15, -1.978655287827943e-14, 1.760682825883775e-14,
            8.456850033471595e-13, -4.332760709978788e-12, -2.123488986457061e-11,
            2.939234322600635e-10, -2.5632929275171994e-10, -1.2896051872326901e-08,
            6.90621501353179e-08, 3.169428897142444e-07, -4.874470699895667e-06,
            7.581550373793636e-06, 0.00021593778927945535, -0.001692148369770805,
            -0.001968143541781381, 0.24976806887075081, 1.3772152115148184,
        ],
    }
    TAIL = {
        32: [
            0.00012195766, -0.00032333046, -5.768349e-05, 0.0014996681, -0.0036006642,
            0.0056827995, -0.007636177, 0.009445444, 1.0016749, 2.8329768,
        ],
        64: [
            -1.4619862235631486e-10, 8.572745545235844e-10, -5.067447562891028e-10,
            -6.040851791583018e-09, 1.507209062409587e-08, 1.4404000407696652e-10,
            -7.026649831674356e-08, 1.6562872583554876e-07, -7.470163663190932e-08,
            -6.429968030041251e-07, 1.997710617802592e-06, -1.6532034331340722e-06,
            -5.947058900600597e-06, 2.1935025184692926e-05, -2.2873232006475832e-05,
            -4.6460611197125496e-05, 0.00020551662104541387, -0.0002831243819640169,
            -0.00014889810723897018, 0.0014837373399517997, -0.0035587940155662507,
            0.005685182418078475, -0.0076438055700730695, 0.009445522011986554,
            1.0016752766933998, 2.8329767987282706,
        ],
    }
    FAR_TAIL = [
        3.9631459246580846e-11, -2.2772394472761293e-11, -4.240191708466189e-10,
        1.4902433047498932e-09, -3.494653368877176e-09, 7.64410733347763e-09,
        -1.523376897450945e-08, 2.9123821685986172e-08, -6.756725498741952e-08,
        2.2901618092413998e-07, -9.930261373154388e-07, 4.526059693479695e-06,
        -1.9681771203726043e-05, 7.599527739461002e-05, -0.00021503011979298579,
        -0.0001387193183536735, 1.0103004648645446, 4.849906401408584,
    ]

    # gammaln(1 + t) / (t * (t - 1)) for t from 0 to 1, as a polynomial in t - 1/2.
    BETWEEN_ZEROS = {
        32: [
            -0.0014874843, 0.0024467446, -0.0031377363, 0.005325992, -0.009432412, 0.016808098,
            -0.031308275, 0.062911056, -0.1459599, 0.48312896,
        ],
        64: [
            -7.760660152513446e-06, 1.2140008083973407e-05, -8.355075869795273e-06,
            1.3186019073996835e-05, -2.7201673025504752e-05, 4.30276814976503e-05,
            -6.614136022346414e-05, 0.00010535512483785591, -0.0001689178215524898,
            0.00027131373861446925, -0.00043799307479613914, 0.000711519067515296,
            -0.0011644145847310124, 0.0019229163127905161, -0.0032120740737152814,
            0.005446457839126065, -0.009425622448525798, 0.01679709863127416, -0.031308487501010646,
            0.06291140107456439, -0.14595989591430608, 0.4831289505409809,
        ],
    }
    STIRLING = [
        43867 / 244188, -3617 / 122400, 1 / 156, -691 / 360360, 1 / 1188, -1 / 1680, 1 / 1260,
        -1 / 360, 1 / 12,
    ]
%>

<%def name="erfinv()">
const ${T} w = -${f.op("log", "(1 - a) * (1 + a)")};
${T} t = w - 2;
${helpers.polynomial("ratio", "t", CENTRE[f.bits])}
if (${f.any("w > 4")}) {
    const ${T} root = sqrt(w);
    t = root - 3;
    ${helpers.polynomial("tail", "t", TAIL[f.bits])}
    ratio = w > 4 ? tail : ratio;
% if f.bits == 64:
    t = root - 5;
    ${helpers.polynomial("far_tail", "t", FAR_TAIL)}
    ratio = w > 16 ? far_tail : ratio;
% endif
}
return a * (fabs(a) == 1 ? ${f.constant(math.inf)} : ratio);
</%def>

## Intel's CPU `lgamma` takes some hundred times as long as a logarithm, so CPUs call it only for
## operands that are not positive. Under 8, gamma's recurrence leads to between 1 and 2; from there
## on Stirling's series converges. SciPy returns -inf as it is, where C returns its magnitude.
<%def name="gammaln()">
% if f.library.target.kind == "cpu":
${T} product = ${f.constant(1)};
for (int k = 1; k < 7; k++)
    product *= a >= k + 1 ? a - k : ${f.constant(1)};
const ${T} logarithm = ${f.op("log", "(a < 1) | (a >= 8) ? a : product")};
const ${T} t = a - floor(a);
const ${T} centred = t - 0.5f;
${helpers.polynomial("near", "centred", BETWEEN_ZEROS[f.bits])}
near = near * t * (t - 1) + (a < 1 ? -logarithm : logarithm);
const ${T} inverse = 1 / a;
const ${T} square = inverse * inverse;
${helpers.polynomial("far", "square", STIRLING if f.bits == 64 else STIRLING[-3:])}
far = ${f.fma("far", "inverse", (math.log(2 * math.pi) - 1) / 2)};
far = ${f.fma("a - 0.5f", "logarithm - 1", "far")};
${T} value = a < 8 ? near : far;
if (${f.any("a <= 0")}) {
    const ${T} negative = a <= 0 ? a : ${f.constant(-0.5)};
    value = a <= 0 ? ${f.builtin("lgamma", "negative")} : value;
}
% else:
${T} value = ${f.builtin("lgamma", "a")};
% endif
% if f.library.target.vendor == "mesa":
## Its built-in squares a negative operand, which underflows.
value = fabs(a) < 0x1p-55f ? -${f.op("log", "fabs(a)")} : value;
% endif
return fabs(a) == INFINITY ? a : value;
</%def>
