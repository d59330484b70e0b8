## The lowest parabola's vertex never moves back as the point moves on. So a CPU sweeps each line
## with a stack of vertices, as Maurer, Qi and Raghavan (2003) do. On a GPU, each phase searches only
## between the answers that the one before found on either side, outwards from its own point.
<%!
    from pyfuse_cl.codegen.routines import RoutineHooks as Hooks
    from pyfuse_cl.fusion.fusers.tabled import STRIDES
%>
<%namespace name="routine" file="routine.mako"/>

<%def name="consider(vertex, better)">
    {
        const ${k.type("heights")} apart = (${vertex} - point) * spacing, square = apart * apart;
        if ((${vertex}) < low || (${vertex}) > high || square > best) {
            ++ended;
        } else {
            const ${k.type("heights")} height = line[(${vertex}) * ${k.size("n2")}] + square;
            if (height ${better} best) best = height, found = ${vertex};
        }
    }
</%def>

<%def name="search()">
    <% real, length, inner, stride = k.type("heights"), k.size("n1"), k.size("n2"), STRIDES[k.phase] %>
    const int count = (${length} + ${stride - 1}) / ${stride};
    const ${real} spacing = ${k.table("spacing")}[0];
    <%call expr="routine.shared(k.size('n0') + ' * count * ' + inner)">
        const int across = (uint)at % ${inner}, outer = (uint)at / ${inner} / count;
        const int point = (uint)at / ${inner} % count * ${stride};
        __global const ${real} *line = ${k.table("heights")} + outer * ${length} * ${inner} + across;
        int low = 0, high = ${length} - 1;
  % if k.phase:
        <% coarse = STRIDES[k.phase - 1] %>
        const int known = (${length} + ${coarse - 1}) / ${coarse}, before = point / ${coarse};
        __global const int *answers = ${k.scratch(k.phase - 1, "int", "coarse")} + (outer * known + before) * ${inner} + across;
        low = answers[0];
        if (before + 1 < known) high = max(answers[${inner}], low);
  % endif
        const int start = clamp(point, low, high);
        const ${real} first = (start - point) * spacing;
        ${real} best = line[start * ${inner}] + first * first;
        int found = start;
        for (int step = 1, ended = 0; ended < 2; ++step) {
            ended = 0;
            ${consider("start - step", "<=")}
            ${consider("start + step", "<")}
        }
  % if stride > 1:
        ${k.scratch(k.phase, "int", "fine")}[at] = found;
  % else:
        ${routine.store("at", envelope="found")}
  % endif
    </%call>
</%def>

<%def name="sweep()">
    <% real, length, inner = k.type("heights"), k.size("n1"), k.size("n2") %>
    typedef ${"long" if real == "int" else real} wide;
    const wide spacing = ${k.table("spacing")}[0], far = ${k.table("spacing")}[1];
    __global int *stack = ${k.scratch(0, "int", "stacks")} + group * ${length};
    <%call expr="routine.shared(k.size('n0') + ' * ' + inner)">
        const int origin = at / ${inner} * ${length} * ${inner} + at % ${inner};
        __global const ${real} *line = ${k.table("heights")} + origin;
        int top = -1;
        for (int vertex = 0; vertex < ${length}; ++vertex) {
            const wide height = line[vertex * ${inner}];
            if (height >= far) continue;
            for (; top > 0; --top) {
                const wide a = (stack[top] - stack[top - 1]) * spacing, b = (vertex - stack[top]) * spacing;
                const wide middle = line[stack[top] * ${inner}], first = line[stack[top - 1] * ${inner}];
                if ((a + b) * middle - b * first - a * height - a * b * (a + b) <= 0) break;
            }
            stack[++top] = vertex;
        }
        int place = 0, found = top < 0 ? 0 : stack[0], next = top > 0 ? stack[1] : found;
        wide height = line[found * ${inner}], next_height = line[next * ${inner}];
        for (int point = 0; point < ${length}; ++point) {
            for (; place < top; ++place) {
                const wide apart = (found - point) * spacing, further = (next - point) * spacing;
                if (height + apart * apart <= next_height + further * further) break;
                found = next, height = next_height;
                next = stack[min(place + 2, top)], next_height = line[next * ${inner}];
            }
            const int own = origin + point * ${inner};
            ${routine.store("own", envelope="found")}
        }
    </%call>
</%def>
