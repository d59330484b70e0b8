## A work-group for each tile. Points past the edge are never stored. They repeat one whose
## loads no other work-item may be overwriting.
<%! from pyfuse_cl.codegen.loop import extent_of, unravel %>
<%
    s, index, stores = k.schedule, k.index, k.kernel.stores
    rows, columns = extent_of(k.frame, s.down), extent_of(k.frame, s.along)
    scope = k.scope.inside(unravel(k.frame, "matrix", s.batch))
    count = s.height * s.width // s.group_size
    pitch = s.width + max(32 // s.height, 1)  # which spreads a column over all banks
    tiles = [k.frame.local(f"turned{n}", load.dtype, 1, s.height * pitch) for n, load in enumerate(s.turned)]
    together = min(count, 4)

    def point_at(row, column):
        return scope.inside({
            s.down: f"min(first_row + {row}, {rows} - 1)",
            s.along: f"min(first_column + {column}, {columns} - 1)",
        })
%>
const int item = get_local_id(0) % ${s.group_size};
const ${index} tiles_across = (${columns} + ${s.width - 1}) / ${s.width}, tiles_down = (${rows} + ${s.height - 1}) / ${s.height};
const ${index} first_column = group % tiles_across * ${s.width}, first_row = group / tiles_across % tiles_down * ${s.height};
const ${index} matrix = group / tiles_across / tiles_down;
${scope.opening}
#pragma unroll
for (int n = 0; n < ${count}; ++n) {
    const int row = item % ${s.height}, column = item / ${s.height} + n * ${s.group_size // s.height};
    <% point = point_at("row", "column") %>
    ${point.opening}
    ${point.compute(s.turned)}
% for tile, load in zip(tiles, s.turned):
    ${tile}[row * ${pitch} + column] = ${point.value(load, 1)};
% endfor
}
## An output may have the buffer of an array that has just been read.
barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
<% step = s.group_size // s.width %>
const int column = item % ${s.width};
if (first_column + column < ${columns}) {
    #pragma unroll 1
    for (int top = item / ${s.width}; top < ${s.height} && first_row + top < ${rows}; top += ${together * step}) {
        <% points = {f"(top + {n * step})": None for n in range(together)} %>
% for row in points:
        <% point = points[row] = point_at(f"(first_row + {row} < {rows} ? {row} : top)", "column") %>
        ${point.opening}
  % for tile, load in zip(tiles, s.turned):
        ${point.define(load, f"{tile}[{row} * {pitch} + column]")}
  % endfor
        ${point.load_for(stores)}
% endfor
% for row, point in points.items():
        if (first_row + ${row} < ${rows}) {
            ${point.store(stores)}
        }
% endfor
    }
}
