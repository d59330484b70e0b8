## A work-item takes a run of tiles, a block of points at a time. Each instruction is a loop over the
## block, which stays in the first cache. pyfuse_cl/codegen/interpreter.py describes the code.
<%namespace name="ready" file="ready.mako"/>
#pragma OPENCL FP_CONTRACT OFF
${helpers}
#define PLAIN_LOOP _Pragma("clang loop vectorize(disable) unroll(disable)")
enum { ${", ".join(f"{word} = {number}" for word, number in words.items())} };
${ready.opening([f"uchar *buffer{slot}" for slot in range(buffers)], ("first", "end", "groups"))}
    __global uchar *bases[${buffers}], *held[TEMPORARIES];
% for slot in range(buffers):
    bases[${slot}] = buffer${slot};
% endfor
    __global const int *const code = (__global const int *)buffer0;
    __global uchar *const scratch = buffer1 + group * SCRATCH;
    for (int segment = first; segment < end; segment = code[segment + END]) {
        __global const int *const header = code + segment;
        const int width = header[WIDTH], length = header[LENGTH], stop = header[END];
        const int chunk = header[CHUNK], chunks = header[CHUNKS], pieces = header[TOTALS] / width;
        const long tiles = header[TILES];
        for (long tile = tiles * group / groups; tile < tiles * (group + 1) / groups; ++tile) {
            ## A tile is a block of one chunk's totals, or else some whole chunks.
            const int across = (width + ${block - 1}) / ${block}, column = tile % across * ${block};
            const int piece = width >= ${block} ? tile / across : pieces * tile / tiles;
            const int after = width >= ${block} ? piece + 1 : pieces * (tile + 1) / tiles;
            const long limit = after / chunks * length + after % chunks * chunk;
            for (long point = piece / chunks * length + piece % chunks * chunk + column; point < limit; point += max(width, ${block})) {
                const int count = min(${block}, width >= ${block} ? width - column : (int)(limit - point));
                for (int next = segment + HEADER; next < stop;) {
                    ${instruction()}
                }
            }
        }
    }
}

## An operand's element `i` is at `i & mask`, so a constant fills only one vector.
<%def name="instruction()">
    __global const int *const w = code + next;
    const int result = w[0] >> 8 & 255;
    next += w[0] >> 16;
% for place, name in enumerate("abc"):
    __global uchar *${name} = scratch + ${128 * place};
    const int ${name}_mask = ~(w[${1 + place}] >> 31);
    if (${name}_mask) ${name} = held[w[${1 + place}]];
    else if (w[${1 + place}] <= CONSTANTS) vstore16((ulong16)(((__global const ulong *)code)[CONSTANTS - w[${1 + place}]]), 0, (__global ulong *)${name});
% endfor
    __global uchar *out = scratch + ${3 * 128} + result * ${8 * block};
    switch (w[0] & 255) {
% for number, body in bodies.items():
        case ${number}: {
            ${body}
            break;
        }
% endfor
    }
    if (result != UNSAVED) held[result] = out;
</%def>

<%def name="operands(at, width=1)">
% for name, base, dtype in zip("xyz", "abc", k.case.dtypes):
    <% pointer = f"((__global const {k.type(dtype)} *){base} + (({at}) & {base}_mask))" %>
    const ${k.type(dtype, width)} ${name} = ${f"vload{width}(0, {pointer})" if width > 1 else f"*{pointer}"};
% endfor
</%def>

<%def name="map()">
    PLAIN_LOOP for (int i = 0; i < count; i += ${lanes}) {
        ${operands("i", lanes)}
        vstore${lanes}(${k.computed(lanes)}, 0, (__global ${k.type()} *)out + i);
    }
</%def>

## Walks the block along the innermost axis: point `i` is at `at`. The body takes what it can of a
## run as vectors, and `element` spells the rest. Short rows are walked a column at a time instead.
<%def name="runs(element)">
    const int extent = w[8], stride = w[9], rank = w[6];
    const int rows = rank > 1 ? w[10] : 1, pitch = rank > 1 ? w[11] : 0;
    int row = (int)point / extent, skipped = (int)point - row * extent, left = 0;
    long origin = 0;
    PLAIN_LOOP for (int i = 0; i < count; skipped = 0) {
        if (!left) {
            left = rows - row % rows;
            origin = w[5];
            PLAIN_LOOP for (int axis = 1, rest = row; axis < rank; rest /= w[8 + 2 * axis++]) {
                origin += rest % w[8 + 2 * axis] * w[9 + 2 * axis];
            }
        }
        int taken = extent < 8 && !skipped ? min(left, (count - i) / extent) : 0;
        if (taken) {
            const int start = i, run = i + taken * extent;
            PLAIN_LOOP for (int lane = 0; lane < extent; ++lane) {
                long at = origin + lane * stride;
                PLAIN_LOOP for (i = start + lane; i < run; i += extent, at += pitch) ${element}
            }
            i = run;
        } else {
            const int run = i + min(count - i, extent - skipped);
            long at = origin + skipped * stride;
            ${caller.body()}
            PLAIN_LOOP for (; i < run; ++i, at += stride) ${element}
            taken = 1;
        }
        row += taken, left -= taken, origin += (long)taken * pitch;
    }
</%def>

<%def name="address()">
    <%call expr="runs('((__global long *)out)[i] = at;')"></%call>
</%def>

<%def name="load()">
    <%
        wide, from_ = k.case.result.kind == "u" and min(32 // k.case.result.itemsize, 16), k.pointer("base")
        element = f"to[i] = {k.read('base', 'at')};"
    %>
    __global uchar *const base = bases[w[4]];
    __global ${k.type()} *const to = (__global ${k.type()} *)out;
% if wide:
    ## Whole vectors that lie in order need no copy.
    if (w[9] == 1 && count % ${lanes} == 0 && (w[6] == 1 || (w[6] == 2 && (int)point % w[8] + count <= w[8]))) {
        out = (__global uchar *)(${from_} + w[5] + (int)point % w[8] + (w[6] == 2 ? (int)point / w[8] * w[11] : 0));
        break;
    }
% endif
    <%call expr="runs(element)">
% if wide:
        if (stride == 1) {
            PLAIN_LOOP for (; i + ${wide} <= run; i += ${wide}, at += ${wide}) vstore${wide}(vload${wide}(0, ${from_} + at), 0, to + i);
        } else if (stride == 2) {
            PLAIN_LOOP for (; i + ${wide // 2} < run; i += ${wide // 2}, at += ${wide}) vstore${wide // 2}(vload${wide}(0, ${from_} + at).even, 0, to + i);
        } else if (stride == 0) {
            const ${k.type(None, wide)} same = ${k.read("base", "at")};
            PLAIN_LOOP for (; i + ${wide} <= run; i += ${wide}) vstore${wide}(same, 0, to + i);
        }
% endif
    </%call>
</%def>

<%def name="store()">
    <%
        wide = k.case.result.kind == "u" and min(32 // k.case.result.itemsize, 16)
        element = k.write("base", "at", "from[i & a_mask]")
    %>
    __global uchar *const base = bases[w[4]];
    __global const ${k.type()} *const from = (__global const ${k.type()} *)a;
    <%call expr="runs(element)">
% if wide:
        if (stride == 1) {
            PLAIN_LOOP for (; i + ${wide} <= run; i += ${wide}, at += ${wide}) vstore${wide}(vload${wide}(0, from + (i & a_mask)), 0, ${k.pointer("base")} + at);
        }
% endif
    </%call>
</%def>

<%def name="index()">
    const long extent = w[4], stride = w[5], spoils = w[6];
    PLAIN_LOOP for (int i = 0; i < count; ++i) {
        const long given = ((__global const long *)b)[i & b_mask], wanted = given < 0 ? given + extent : given;
        const long nearest = clamp(wanted, 0L, extent - 1);
        ((__global long *)out)[i] = spoils && nearest != wanted ? LONG_MIN / 2 : ((__global const long *)a)[i] + nearest * stride;
    }
</%def>

<%def name="gather()">
    __global uchar *const base = bases[w[4]];
    PLAIN_LOOP for (int i = 0; i < count; ++i) {
        ((__global ${k.type()} *)out)[i] = ${k.read("base", "((__global const long *)a)[i]")};
    }
</%def>

<%def name="scatter()">
    __global uchar *const base = bases[w[4]];
    PLAIN_LOOP for (int i = 0; i < count; ++i) {
        const long at = ((__global const long *)a)[i];
        if (at >= 0) ${k.write("base", "at", f"((__global const {k.type()} *)b)[i & b_mask]")}
    }
</%def>

## Totals wait between turns where they are stored. A run of points goes to neighbouring ones.
<%def name="fold()">
    <% scans, kind = k.case.kind == "scan", k.type() %>
    const bool keeps_each = ${"w[6] >= 0" if scans else "false"};
    const int row = (int)point / length, within = (int)point - row * length;
    int own = within / chunk, done = within - own * chunk, lane = done % width;
    int number = (row * chunks + own) * width, size = min(chunk, length - own * chunk);
    PLAIN_LOOP for (int i = 0; i < count;) {
% if not scans:
        if (width == 1 && chunks == 1 && !done) {
            __global ${kind} *const totals = ${k.pointer("bases[w[4]]")} + w[5];
            PLAIN_LOOP for (; i + size <= count; i += size) {
                ${kind} total = ${k.identity()};
                PLAIN_LOOP for (int n = 0; n < size; ++n) {
                    ${operands("i + n")}
                    total = ${k.computed()};
                }
                totals[number++] = total;
            }
            if (i == count) break;
        }
% endif
        __global ${kind} *to = ${k.pointer("bases[w[4]]")} + w[5] + (keeps_each ? point + i : number + lane);
        __global const ${kind} *from = done < width ? 0 : keeps_each ? to - width : to;
% if scans:
        if (!from && own && w[6] > 0) from = ${k.pointer("bases[w[6]]")} + w[7] + number + lane - width;
% endif
        const int run = min(min(count - i, size - done), width > 1 ? width - lane : size);
        int n = 0;
        if (width == 1) {
            ${kind} total = from ? *from : ${k.identity()};
            PLAIN_LOOP for (; n < run; ++n) {
                ${operands("i + n")}
                total = ${k.computed()};
                if (keeps_each) to[n] = total;
            }
            if (!keeps_each) *to = total;
        }
% if not scans:
        PLAIN_LOOP for (; n + 8 <= run; n += 8) {
            const ${kind}8 total = from ? vload8(0, from + n) : ${k.identity(8)};
            ${operands("i + n", 8)}
            vstore8(${k.computed(8)}, 0, to + n);
        }
% endif
        PLAIN_LOOP for (; n < run; ++n) {
            const ${kind} total = from ? from[n] : ${k.identity()};
            ${operands("i + n")}
            to[n] = ${k.computed()};
        }
        i += run, done += run, lane = lane + run < width ? lane + run : 0;
        if (done == size) {
% if not scans:
            PLAIN_LOOP for (; done < width; ++done) to[n++] = ${k.identity()};
% endif
            own = own + 1 < chunks ? own + 1 : 0;
            number += width, done = lane = 0, size = min(chunk, length - own * chunk);
        }
    }
</%def>

<%def name="scan()">${fold()}</%def>
