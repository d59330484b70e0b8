## A work-item for each tile of the product. A slab of the right factor is packed where the first
## cache holds it, and each patch of rows is multiplied against it in vector registers. With few
## rows, the tile is broad and nothing is packed: the right factor is streamed, several rows at once.
## With many rows and columns, it is broad and the left is packed too, so that each is read less often.
<%! from pyfuse_cl.codegen.matmul import MatmulHooks as Hooks %>
<%namespace name="tiles" file="tiles.mako"/>
<%
    s = k.schedule
    index, lanes, patch = k.index, s.lanes, s.left.patch
    vector, wide, parts = k.type(lanes), s.right.tile // lanes, s.right.patch // lanes
    streams = s.streams
    # Steps in `lefts`, which keeps the orientation that the factor has in memory.
    down, along = (s.depth + lanes, 1) if s.left.deep else (1, s.left.tile + lanes)
%>
<%def name="pack_right()">
    <% s = k.schedule; index, lanes, parts = k.index, s.lanes, s.right.patch // s.lanes %>
    const int vectors = (breadth + ${s.right.patch - 1}) / ${s.right.patch} * ${parts};
% if s.right.deep:
    for (int vector = 0; vector < vectors; ++vector)
    for (int level = 0; level < depth; ++level) {
% else:
    for (int level = 0; level < depth; ++level)
    for (int vector = 0; vector < vectors; ++vector) {
% endif
        const ${index} term = slab + level, column = first_column + vector * ${lanes};
        const int cell = vector / ${parts} * ${(s.depth + 1) * parts} + level * ${parts} + vector % ${parts};
        if (column + ${lanes} <= ${k.columns}) {
            ${tiles.load(s.right, "packed[cell]", "column", "term", lanes, False)}
        } else {
            vstore${lanes}((${k.type(lanes)})(0), 0, singles);
            for (int lane = 0; lane < ${lanes} && column + lane < ${k.columns}; ++lane) {
                ${tiles.load(s.right, "singles[lane]", "column + lane", "term", 1, False)}
            }
            packed[cell] = vload${lanes}(0, singles);
        }
    }
</%def>
<%def name="pack_left(pitch)">
    <%
        s = k.schedule
        lanes, deep = s.lanes, s.left.deep
        slow, fast = ("height", "depth") if deep else ("depth", "height")
        at, term = ("first_row + line", "slab + place") if deep else ("first_row + place", "slab + line")
    %>
    for (int line = 0; line < ${slow}; ++line) {
        int place = 0;
% if not deep or len(s.summed) == 1:
        for (; place + ${lanes} <= ${fast}; place += ${lanes}) {
            ${k.type(lanes)} several;
            const ${k.index} at = ${at}, term = ${term};
            ${tiles.load(s.left, "several", "at", "term", lanes, deep)}
            vstore${lanes}(several, 0, lefts + line * ${pitch} + place);
        }
% endif
        for (; place < ${fast}; ++place) {
            const ${k.index} at = ${at}, term = ${term};
            ${tiles.load(s.left, f"lefts[line * {pitch} + place]", "at", "term", 1, False)}
        }
    }
</%def>
<%def name="gather()">${tiles.gather()}</%def>
${tiles.origin()}
const int height = min((${index})${"high" if s.packs_left else s.left.tile}, ${k.rows} - first_row);
% if not streams:
${vector} packed[${(s.depth + 1) * wide}];
% endif
const int breadth = min((${index})${"wide" if s.packs_left else s.right.tile}, ${k.columns} - first_column);
% if s.packs_left:
${k.type()} lefts[${s.left.tile * down if s.left.deep else s.depth * along}] __attribute__((aligned(64)));
for (int row = height; row % ${patch}; ++row) {
    for (int level = 0; level < ${s.depth}; ++level) lefts[row * ${down} + level * ${along}] = 0;
}
% endif
${vector} totals[${s.left.tile * wide}];
## Loops over `singles` state its size as a bound. Without that, LLVM 15 vectorises them wider than
## the array, and then takes its first lanes to be unwritten.
${k.type()} singles[${lanes}];
const int cells = (height + ${patch - 1}) / ${patch} * ${patch * wide};
for (int cell = 0; cell < cells; ++cell) totals[cell] = 0;
% if s.blocked:
## A long product is summed in blocks, so that no total takes many small terms.
${vector} earlier[${s.left.tile * wide}];
for (int cell = 0; cell < cells; ++cell) earlier[cell] = 0;
% endif

for (${index} slab = ${k.first_term}; slab < ${k.end_term}; slab += ${s.depth}) {
    const int depth = min((${index})${s.depth}, ${k.end_term} - slab);
% if not streams:
    ${pack_right()}
% endif
% if s.packs_left:
    ${pack_left(down if s.left.deep else along)}
% endif
    for (int panel = 0; panel < ${wide} && panel * ${lanes} < breadth; panel += ${parts})
    for (int top = 0; top < height; top += ${patch}) {
% for line in range(patch):
        ## Rows past the edge repeat the last one, and are never stored.
        const ${index} row${line} = min(first_row + top + ${line}, ${k.rows} - 1);
        ${vector} ${", ".join(f"sum{line}_{part} = 0" for part in range(parts))};
% endfor
        for (int level = 0; level < depth; ++level) {
            const ${index} term = slab + level;
% for part in range(parts):
  % if streams:
            ## A vector that would pass the edge ends at it instead.
            ${vector} b${part};
            {
                const ${index} column = min(first_column + (panel + ${part}) * ${lanes}, ${k.columns} - ${lanes});
                ${tiles.load(s.right, f"b{part}", "column", "term", lanes, False)}
            }
  % else:
            const ${vector} b${part} = packed[panel * ${s.depth + 1} + level * ${parts} + ${part}];
  % endif
% endfor
            ${k.type()} element;
% for line in range(patch):
            {
  % if s.packs_left:
                element = lefts[(top + ${line}) * ${down} + level * ${along}];
  % else:
                ${tiles.load(s.left, "element", f"row{line}", "term", 1, False)}
  % endif
                const ${vector} a = (${vector})(element);
  % for part in range(parts):
                sum${line}_${part} = ${k.multiply_add("a", f"b{part}", f"sum{line}_{part}", lanes)};
  % endfor
            }
% endfor
        }
% for line in range(patch):
  % for part in range(parts):
        <% total = f"totals[(top + {line}) * {wide} + panel + {part}]" %>
        ${total} = ${k.add(total, f"sum{line}_{part}", lanes)};
  % endfor
% endfor
    }
% if s.blocked:
    if (slab / ${s.depth} % 64 == 63) {
        for (int cell = 0; cell < cells; ++cell) {
            earlier[cell] += totals[cell];
            totals[cell] = 0;
        }
    }
% endif
}

for (int cell = 0; cell < height * ${wide}; ++cell) {
    const ${index} row = first_row + cell / ${wide}, column = first_column + cell % ${wide} * ${lanes};
    if (column - first_column >= breadth) continue;
    const ${vector} total = ${"earlier[cell] + " * s.blocked}totals[cell];
    if (column + ${lanes} <= ${k.columns}) {
        ${k.store("total", "row", "column", lanes)}
    } else {
        vstore${lanes}(total, 0, singles);
        for (int lane = 0; lane < ${lanes} && column + lane < ${k.columns}; ++lane) {
            ${k.store(f"singles[lane + column + {lanes} - {k.columns}]" if streams else "singles[lane]", "row", "column + lane", 1)}
        }
    }
}
