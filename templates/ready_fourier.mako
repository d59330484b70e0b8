## Transforms lines of any length that fits on the chip, with the butterflies of a fused kernel, and
## so with its bits. A GPU's work-group holds a tile of lines, and a CPU's vector a line to a lane.
<%namespace name="ready" file="ready.mako"/>
<%
    cpu = target.kind == "cpu"
    names = ("cosines", "sines", "real", "imag", "fft_real", "fft_imag")
%>
<%def name="cell(place)">${f"2 * ({place})" if target.kind == "cpu" else f"2 * (own * pitch + ({place}) + (({place}) >> 4) + (({place}) >> 8))"}</%def>
## Calls the body for each point `at` of each line `own`, with neighbours in memory together.
<%def name="points(count, across)">
% if target.kind == "cpu":
    for (int at = 0; at < ${count}; ++at)
    for (int own = 0; own < live; ++own) {
% else:
    for (uint work = get_local_id(0); work < live * ${count}; work += ${group_size}) {
        const int own = ${across} ? work % live : work / ${count}, at = ${across} ? work / live : work % ${count};
% endif
        ${caller.body()}
    }
</%def>
<%def name="find_place()">
    int place = 0;
    for (uint stage = 0, rest = at, stride = length; stage < ${most_stages} && stages[stage]; ++stage) {
        const uint radix = stages[stage] & 31;
        stride /= radix;
        place += rest % radix * stride;
        rest /= radix;
    }
</%def>
#pragma OPENCL FP_CONTRACT OFF
${ready.opening([f"{real} *{name}" for name in names], fields)}
    ## Each is a radix, and above it the number of halvings.
    const int stages[${most_stages}] = {${", ".join(f"stage{n}" for n in range(most_stages))}};
% if cpu:
    ${vector} cells[${2 * room}];
    ushort places[${room}];
    for (int at = 0; at < count; ++at) {
        ${find_place()}
        places[at] = place;
    }
    int reals[${width}], imags[${width}], results[${width}];
% else:
    __local ${real} cells[${2 * room}];
    const int pitch = (length + (length >> 4) + (length >> 8)) | 1;
% endif
    for (int first = group * chunk; first < min(lines, (group + 1) * chunk); first += tile) {
        const int live = min(tile, lines - first);
        <%
            origins = {part: f"{part}_offset + (first + own) / inner * {part}_outer + (first + own) % inner * {part}_inner" for part in ("real", "imag")}
            origins["result"] = "(first + own) / apart * count * apart + (first + own) % apart"
            def stored(place, part):
                return f"(({real} *)cells)[({2} * ({place}) + {part}) * {width} + own]" if cpu else f"cells[{capture(cell, place)} + {part}]"
        %>
% if cpu:
        for (int own = 0; own < live; ++own) {
  % for name in origins:
            ${name}s[own] = ${origins[name]};
  % endfor
        }
        <% origins = {name: f"{name}s[own]" for name in origins} %>
        for (int at = 0; at < 2 * length && live < tile; ++at) cells[at] = 0;
% endif
        <%call expr="points('length', 'inner > 1')">
            const int source = is_hermitian ? min(at, length - at) : at;
            ${real} re = 0, im = 0;
            if (source < given) {
                re = real[${origins["real"]} + source * real_step];
                if (has_imag) im = imag[${origins["imag"]} + source * imag_step];
            }
            if (is_hermitian) im = source == 0 || 2 * source == length ? 0 : source == at ? im : -im;
            ${stored("at", 0)} = re;
            ${stored("at", 1)} = im;
        </%call>
        for (uint stage = 0, span = length; stage < ${most_stages} && stages[stage]; span /= stages[stage++] & 31) {
            const uint radix = stages[stage] & 31, stride = span / radix, each = length / radix;
            const ${real} scale = as_float((127 - (stages[stage] >> 5)) << 23);
% if cpu:
            for (int base = 0; base < length; base += span)
            for (int turn = 0; turn < stride; ++turn) {
                const int lowest = base + turn;
% else:
            barrier(CLK_LOCAL_MEM_FENCE);
            for (uint work = get_local_id(0); work < live * each; work += ${group_size}) {
                const uint own = work / each, number = work - own * each;
                const int turn = number % stride, lowest = (number - turn) * radix + turn;
% endif
                switch (radix) {
% for radix, (statements, found) in butterflies.items():
                    case ${radix}: {
  % for t in range(radix):
                        const int cell${t} = ${cell(f"lowest + {t} * stride")};
                        const ${vector} re${t} = cells[cell${t}] * scale, im${t} = cells[cell${t} + 1] * scale;
  % endfor
                        ${statements}
  % for t, point in enumerate(found):
    % if t:
                        if (stride > 1) {
                            const ${vector} cosine = cosines[cosines_offset + ${t} * stride + turn], sine = sines[sines_offset + ${t} * stride + turn];
                            <% turning, turned = times(point) %>
                            ${turning}
                            cells[cell${t}] = ${turned.real}, cells[cell${t} + 1] = ${turned.imag};
                        } else
    % endif
                        cells[cell${t}] = ${point.real}, cells[cell${t} + 1] = ${point.imag};
  % endfor
                        break;
                    }
% endfor
                }
            }
        }
        ${"" if cpu else "barrier(CLK_LOCAL_MEM_FENCE);"}
        <%call expr="points('count', 'apart > 1')">
            ${"const int place = places[at];" if cpu else find_place()}
            const int result = ${origins["result"]} + at * apart;
            if (wanted & 1) fft_real[result] = ${stored("place", 0)};
            if (wanted & 2) fft_imag[result] = ${stored("place", 1)};
        </%call>
        ${"" if cpu else "barrier(CLK_LOCAL_MEM_FENCE);"}
    }
}
