## Both products on NVIDIA's float64 matrix units. attention_gpu.mako is its portable twin. A warp
## holds the queries and results of 16 rows, and four lanes share each pair of them. Which term a
## lane stands for is free, so scores leave one product where the next one needs them.
<%! from pyfuse_cl.codegen.attention import AttentionHooks as Hooks %>
<%namespace name="running" file="attention.mako"/>
<%
    s, index, real = k.schedule, k.index, k.real
    eighths = s.block // 8
    key_pitch, value_pitch = s.depth + 8, s.breadth + 2  # which spread a warp's reads over all banks
    blocks = [("values", s.breadth, k.columns, k.value_width, k.value)]
    blocks += [("keys", s.depth, k.terms, k.key_width, k.key)] if s.inner else []
%>
## Loads this work-item's share of the block at `first`. Past its edges, it repeats the last.
<%def name="fetch(name, room, extent, width, hook, first)">
    #pragma unroll
    for (int n = 0; n < ${k.schedule.block * room // width // k.group_size}; ++n) {
        const ${k.index} at = ${first} + item / ${room // width} + n * ${k.group_size * width // room};
        ${hook(f"{name}_next[n]", f"min(at, {k.length} - 1)", f"min(({k.index})item % {room // width} * {width}, {extent} - {width})", width)}
    }
</%def>
## There it stores zeros.
<%def name="stash(name, room, extent, width, pitch)">
    <% wide = "double" + f"{width}" * (width > 1) %>
    #pragma unroll
    for (int n = 0; n < ${k.schedule.block * room // width // k.group_size}; ++n) {
        const int at = item / ${room // width} + n * ${k.group_size * width // room}, place = item % ${room // width} * ${width};
        if (start + at >= ${k.length} || place >= ${extent}) ${name}_next[n] = 0;
        *(__local ${wide} *)((__local double *)${name} + at * ${pitch} + place) = convert_${wide}(${name}_next[n]);
    }
</%def>
<%def name="among_four(name, value)">
% for distance in (1, 2):
    {
        const ${k.real} other = ${k.from_lane(value, f"lane ^ {distance}")};
        ${value} = ${k.call(name, value, "other")};
    }
% endfor
</%def>
${running.origin()}
const int item = get_local_id(0) % ${k.group_size}, lane = item % 32, line = lane / 4, share = lane % 4;
const ${index} top_row = first_row + item / 32 * 16 + line;
const ${index} rows[2] = {min(top_row, ${k.rows} - 1), min(top_row + 8, ${k.rows} - 1)};
__local double2 *values = ${k.wide_pairs("values", s.block * value_pitch)};
double products[${s.breadth // 2}] = {0};
${real} greatest[2] = {${k.lowest}, ${k.lowest}}, total[2] = {0};
% if s.inner:
__local double2 *keys = ${k.wide_pairs("keys", s.block * key_pitch)};
double query[${s.depth // 2}];
#pragma unroll
for (int n = 0; n < ${s.depth // 2}; ++n) {
    const ${index} term = n / 4 * 8 + 2 * share + n / 2 % 2;
    ${real} element;
    ${k.query("element", "rows[n % 2]", f"min(term, {k.terms} - 1)")}
    query[n] = term < ${k.terms} ? element : 0;
}
% endif
% for name, room, extent, width, hook in blocks:
${real}${width if width > 1 else ""} ${name}_next[${s.block * room // width // k.group_size}];
% endfor
% if s.inner:
${fetch(*blocks[1], "0")}
% endif

## Keys are on their way while values are multiplied, and values while keys are.
for (${index} start = 0; start < ${k.length}; start += ${s.block}) {
    double sums[${4 * eighths}] = {0};
% if s.inner:
    ${stash(*blocks[1][:4], key_pitch)}
% endif
    ${fetch(*blocks[0], "start")}
    barrier(CLK_LOCAL_MEM_FENCE);
% for step in range(s.depth // 8 if s.inner else 0):
  % for n in range(eighths):
    {
        const double2 key = keys[(${8 * n} + line) * ${key_pitch // 2} + ${4 * step} + share];
        ${k.mma([f"sums[{4 * n + c}]" for c in range(4)], [f"query[{4 * step + c}]" for c in range(4)], ["key.s0", "key.s1"])}
    }
  % endfor
% endfor
    ${stash(*blocks[0][:4], value_pitch)}
% if s.inner:
    ${fetch(*blocks[1], f"start + {s.block}")}
% endif
    ${real} weights[${4 * eighths}], scales[2];
    #pragma unroll
    for (int own = 0; own < 2; ++own) {
        ${real} risen = greatest[own], added = 0;
        #pragma unroll
        for (int n = 0; n < ${2 * eighths}; ++n) {
            const int cell = n / 2 * 4 + 2 * own + n % 2;
            const ${index} at = start + n / 2 * 8 + 2 * share + n % 2;
            const ${real} product = sums[cell];
            ${real} score;
            ${k.score("score", "rows[own]", f"min(at, {k.length} - 1)", "product")}
            weights[cell] = at < ${k.length} ? score : ${k.lowest};
            risen = ${k.call("maximum", "risen", "weights[cell]")};
        }
        ${among_four("maximum", "risen")}
        ${running.rise("greatest[own]", "risen")}
        #pragma unroll
        for (int n = 0; n < ${2 * eighths}; ++n) {
            const int cell = n / 2 * 4 + 2 * own + n % 2;
            const ${real} shifted = weights[cell] - shift;
            added += weights[cell] = ${k.call("exp", "shifted")};
        }
        total[own] = total[own] * scale + added;
        scales[own] = scale;
    }
    if (scales[0] != 1 || scales[1] != 1) {
        #pragma unroll
        for (int n = 0; n < ${s.breadth // 2}; ++n) products[n] *= (double)scales[n / 2 % 2];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
% for n in range(eighths):
  % for part in range(s.breadth // 8):
    {
        __local const double *spot = (__local const double *)values + (${8 * n} + 2 * share) * ${value_pitch} + ${8 * part} + line;
        ${k.mma([f"products[{4 * part + c}]" for c in range(4)], [f"(double)weights[{4 * n + c}]" for c in (0, 2, 1, 3)], ["spot[0]", f"spot[{value_pitch}]"])}
    }
  % endfor
% endfor
}

#pragma unroll
for (int own = 0; own < 2; ++own) {
    ${among_four("add", "total[own]")}
    #pragma unroll
    for (int n = 0; n < ${s.breadth // 4}; ++n) {
        const ${index} column = n / 2 * 8 + 2 * share + n % 2;
        if (top_row + 8 * own < ${k.rows} && column < ${k.columns}) {
            ${running.finish("rows[own]", "column", f"({real})products[n / 2 * 4 + 2 * own + n % 2]", "greatest[own]", "total[own]")}
        }
    }
}
