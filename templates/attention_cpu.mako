## A work-item for a few vectors of rows. Each row is a lane, so no sum or maximum crosses lanes, and
## both products multiply vectors by single numbers.
<%! from pyfuse_cl.codegen.attention import AttentionHooks as Hooks %>
<%namespace name="running" file="attention.mako"/>
<%
    s, index, vector = k.schedule, k.index, k.vector
    parts, lines = range(s.rows // k.lanes), range(s.patch)
%>
## Declares a patch of sums. `caller.body` puts in `element` the number for one of its lines.
<%def name="multiply(count, vectors)">
    <% parts, lines = range(k.schedule.rows // k.lanes), range(k.schedule.patch) %>
    ${k.vector} ${", ".join(f"sum{line}_{part} = 0" for line in lines for part in parts)};
    for (int level = 0; level < ${count}; ++level) {
        const ${k.vector} ${", ".join(f"b{part} = {vectors}[level * {len(parts)} + {part}]" for part in parts)};
        ${k.real} element;
% for line in lines:
        {
            ${caller.body(line=line)}
            const ${k.vector} a = (${k.vector})(element);
  % for part in parts:
            sum${line}_${part} = ${k.call("fma", "a", f"b{part}", f"sum{line}_{part}")};
  % endfor
        }
% endfor
    }
</%def>
${running.origin()}
${vector} weights[${s.block * len(parts)}], products[${s.breadth * len(parts)}];
${vector} greatest[${len(parts)}], totals[${len(parts)}], scales[${len(parts)}];
% for part in parts:
## A vector that would pass the last row ends at it instead.
const ${index} row${part} = min(first_row + ${part * k.lanes}, ${k.rows} - ${k.lanes});
greatest[${part}] = ${k.lowest}, totals[${part}] = 0;
% endfor
for (int cell = 0; cell < (${k.columns} + ${s.patch - 1}) / ${s.patch} * ${s.patch * len(parts)}; ++cell) products[cell] = 0;
% if s.inner:
${vector} queries[${s.depth * len(parts)}];
for (int term = 0; term < ${k.terms}; ++term) {
  % for part in parts:
    ${k.query(f"queries[term * {len(parts)} + {part}]", f"row{part}", "term")}
  % endfor
}
% endif

for (${index} start = 0; start < ${k.length}; start += ${s.block}) {
    const int count = min((${index})${s.block}, ${k.length} - start);
% if s.inner:
    for (int top = 0; top < count; top += ${s.patch}) {
        <%call expr="multiply(k.terms, 'queries')" args="line">
            ${k.key("element", f"min(start + top + {line}, {k.length} - 1)", "level")}
        </%call>
  % for line in lines:
    % for part in parts:
        weights[(top + ${line}) * ${len(parts)} + ${part}] = sum${line}_${part};
    % endfor
  % endfor
    }
% endif
% for part in parts:
    {
        ${vector} risen = greatest[${part}], total = 0;
        for (int n = 0; n < count; ++n) {
            ${vector} score;
            ${k.score("score", f"row{part}", "start + n", f"weights[n * {len(parts)} + {part}]")}
            weights[n * ${len(parts)} + ${part}] = score;
            risen = ${k.call("maximum", "risen", "score")};
        }
        ${running.rise(f"greatest[{part}]", "risen")}
        for (int n = 0; n < count; ++n) {
            const ${vector} shifted = weights[n * ${len(parts)} + ${part}] - shift;
            total += weights[n * ${len(parts)} + ${part}] = ${k.call("exp", "shifted")};
        }
        totals[${part}] = totals[${part}] * scale + total;
        scales[${part}] = scale;
    }
% endfor
    for (int left = 0; left < ${k.columns}; left += ${s.patch}) {
        <%call expr="multiply('count', 'weights')" args="line">
            ${k.value("element", "start + level", f"min(({index})left + {line}, {k.columns} - 1)")}
        </%call>
% for line in lines:
  % for part in parts:
        <% product = f"products[(left + {line}) * {len(parts)} + {part}]" %>
        ${product} = ${k.call("fma", product, f"scales[{part}]", f"sum{line}_{part}")};
  % endfor
% endfor
    }
}

for (int place = 0; place < ${s.rows}; ++place) {
    const ${index} own = first_row + place / ${k.lanes} * ${k.lanes};
    const ${index} row = min(own, ${k.rows} - ${k.lanes}) + place % ${k.lanes};
    for (int column = 0; column < ${k.columns} && row >= own; ++column) {
        <% numbers = f"(({k.real} *){{}})[{{}}]".format %>
        ${running.finish("row", "column", numbers("products", f"column * {s.rows} + place"), numbers("greatest", "place"), numbers("totals", "place"))}
    }
}
