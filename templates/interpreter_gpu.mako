## A work-item takes a few points of a tile. Their latest results stay in the registers `a`.
## pyfuse_cl/codegen/interpreter.py describes the code.
<%namespace name="ready" file="ready.mako"/>
<%!
    def unpacked(k, dtype, word):
        kind = k.type(dtype)
        return {"double": f"as_double({word})", "float": f"as_float((uint){word})"}.get(kind, f"({kind}){word}")

    def packed(k, value):
        return {"double": "as_ulong({})", "float": "as_uint({})"}.get(k.type(), "(word)({})").format(value)
%>
#pragma OPENCL FP_CONTRACT OFF
typedef ${word} word;
${helpers}
#define EACH_POINT _Pragma("unroll") for (int v = 0; v < ${points}; ++v)
enum { ${", ".join(f"{word} = {number}" for word, number in words.items())} };
${ready.opening([f"uchar *buffer{slot}" for slot in range(buffers)], ("first", "end", "groups"))}
    word held[TEMPORARIES][${points}];
    __global uchar *__local bases[${buffers}];
    const int item = get_local_id(0);
    if (item == 0) {
% for slot in range(buffers):
        bases[${slot}] = buffer${slot};
% endfor
    }
    __global const int *const code = (__global const int *)buffer0;
    for (int segment = first; segment < end; segment = code[segment + END]) {
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        __global const int *const header = code + segment;
        const uint totals = header[TOTALS], width = header[WIDTH], length = header[LENGTH];
        const int turns = header[TURNS], stop = header[END];
        for (uint own = group * ${points * group_size} + item; own < totals; own += groups * ${points * group_size}) {
            uint point[${points}], limit[${points}];
            EACH_POINT {
                point[v] = own + v * ${group_size};
                limit[v] = totals;
                if (width != length) {
                    const uint piece = point[v] / width, row = piece / (uint)header[CHUNKS];
                    const uint start = (piece - row * header[CHUNKS]) * header[CHUNK];
                    limit[v] = point[v] < totals ? row * length + min(length, start + header[CHUNK]) : 0;
                    point[v] += row * length + start - piece * width;
                }
            }
            for (int turn = 0; turn < turns; ++turn) {
                word a[${points}] = {0};
                int4 following = *(__global const int4 *)(header + HEADER);
                for (int next = segment + HEADER; next < stop;) {
                    ${instruction()}
                }
                EACH_POINT point[v] += width;
            }
        }
    }
}

<%def name="fetch(name, operand)">
    if (${operand} >= 0) {
        EACH_POINT ${name}[v] = held[${operand}][v];
    } else if (${operand} <= CONSTANTS) {
        const word constant_bits = ((__global const ulong *)code)[CONSTANTS - ${operand}];
        EACH_POINT ${name}[v] = constant_bits;
    }
</%def>

## The next instruction is read a step ahead, which hides the wait for it.
<%def name="instruction()">
    __global const int4 *const w = (__global const int4 *)(code + next);
    const int4 head = following;
    const int chosen = head.x & 255, result = head.x >> 8 & 255;
    next += head.x >> 16;
    following = *(__global const int4 *)(code + min(next, stop - 4));
    word b[${points}];
    EACH_POINT b[v] = a[v];
    ${fetch("b", "head.z")}
    ${fetch("a", "head.y")}
    if (chosen < ADDRESSED) {
        ## A point past the end stands on the first.
        const int4 place = w[1];
        __global const int2 *loop = (__global const int2 *)(w + 2);
        __global uchar *const base = bases[place.x];
        int at[${points}];
        uint rest[${points}];
        EACH_POINT at[v] = place.y, rest[v] = point[v] < limit[v] ? point[v] : 0;
        for (int outer = place.z - 1; outer > 0; --outer, ++loop) {
            const int2 axis = *loop;
            EACH_POINT {
                const uint quotient = rest[v] / (uint)axis.x;
                at[v] += (int)(rest[v] - quotient * axis.x) * axis.y;
                rest[v] = quotient;
            }
        }
        EACH_POINT at[v] += (int)rest[v] * loop->y;
        ${dispatch([n for n in bodies if n < words["ADDRESSED"]])}
    } else {
        ${dispatch([n for n in bodies if n >= words["ADDRESSED"]])}
    }
    if (result != UNSAVED) EACH_POINT held[result][v] = a[v];
</%def>

<%def name="dispatch(numbers)">
    switch (chosen) {
% for number in numbers:
        case ${number}: {
            ${bodies[number]}
            break;
        }
% endfor
    }
</%def>

<%def name="operands(given)">
% for name, word, dtype in zip("xyz", given, k.case.dtypes):
    const ${k.type(dtype)} ${name} = ${unpacked(k, dtype, word)};
% endfor
</%def>

<%def name="function()">
static __attribute__((noinline)) word case_${number}(word a, word b, word c)
{
    ${operands("abc")}
    const ${k.type()} value = ${k.computed()};
    return ${packed(k, "value")};
}
</%def>

<%def name="map()">
    word c[${points}] = {0};
% if len(k.case.dtypes) == 3:
    ${fetch("c", "head.w")}
% endif
% if k.is_long:
    EACH_POINT a[v] = case_${number}(a[v], b[v], c[v]);
% else:
    EACH_POINT {
        ${operands(("a[v]", "b[v]", "c[v]"))}
        const ${k.type()} value = ${k.computed()};
        a[v] = ${packed(k, "value")};
    }
% endif
</%def>

<%def name="address()">EACH_POINT a[v] = (long)at[v];</%def>

<%def name="load()">EACH_POINT a[v] = point[v] < limit[v] ? ${packed(k, k.read("base", "at[v]"))} : 0;</%def>

<%def name="store()">
    EACH_POINT if (point[v] < limit[v]) ${k.write("base", "at[v]", unpacked(k, None, "a[v]"))}
</%def>

<%def name="index()">
    const long extent = w[1].x;
    EACH_POINT {
        const long wanted = (long)b[v] < 0 ? (long)b[v] + extent : (long)b[v];
        const long nearest = clamp(wanted, 0L, extent - 1);
        a[v] = w[1].z && nearest != wanted ? LONG_MIN / 2 : (long)a[v] + nearest * w[1].y;
    }
</%def>

<%def name="gather()">
    __global uchar *const base = bases[w[1].x];
    EACH_POINT a[v] = ${packed(k, k.read("base", "(long)a[v]"))};
</%def>

<%def name="scatter()">
    __global uchar *const base = bases[w[1].x];
    EACH_POINT if (point[v] < limit[v] && (long)a[v] >= 0) ${k.write("base", "(long)a[v]", unpacked(k, None, "b[v]"))}
</%def>

## A total waits between turns in the temporary that is the instruction's result.
<%def name="fold()">
    <% scans = k.case.kind == "scan" %>
    const int4 place = w[1];
    EACH_POINT {
        const uint number = own + v * ${group_size};
        ${k.type()} total = turn ? ${unpacked(k, None, "held[result][v]")} : ${k.identity()};
        if (point[v] < limit[v]) {
% if scans:
            if (!turn && place.z > 0 && number / width % (uint)header[CHUNKS]) {
                total = ${k.read("bases[place.z]", "place.w + number - width")};
            }
% endif
            ${operands(("a[v]", "b[v]"))}
            total = ${k.computed()};
% if scans:
            if (place.z >= 0) ${k.write("bases[place.x]", "place.y + point[v]", "total")}
% endif
        }
        if (turn == turns - 1 && number < totals${" && place.z < 0" if scans else ""}) {
            ${k.write("bases[place.x]", "place.y + number", "total")}
        }
        a[v] = ${packed(k, "total")};
    }
</%def>

<%def name="scan()">${fold()}</%def>
