## Matrix products with any strides. A work-group takes a tile of one product, and a span of its terms.
<%namespace name="ready" file="ready.mako"/>
${ready.opening([f"{real} *{name}" for name in ("a", "b", "out")], fields)}
    const int across = (columns + ${wide - 1}) / ${wide}, down = (rows + ${high - 1}) / ${high};
    const int first_column = group % across * ${wide}, first_row = group / across % down * ${high};
    const int batch = group / across / down % batches, split = group / across / down / batches;
    const int end = (int)min((long)terms, (split + 1L) * span);
    a += a_offset + batch * a_batch;
    b += b_offset + batch * b_batch;
    out += out_offset + batch * out_batch + split * out_split;
    ${on_cpu() if target.kind == "cpu" else on_gpu()}
}

<%def name="on_gpu()">
    <% side = high // patch %>
    __local ${real} lefts[${depth}][${high + 1}], rights[${depth}][${wide + 1}];
    const int item = get_local_id(0), x = item % ${side}, y = item / ${side};
    ${real} sums[${patch}][${patch}] = {{0}};
    for (int slab = split * span; slab < end; slab += ${depth}) {
% for tile, name, axis in (("lefts", "a", "row"), ("rights", "b", "column")):
        #pragma unroll
        for (int turn = 0; turn < ${depth * high // group_size}; ++turn) {
            ## Neighbouring work-items read neighbouring elements.
            const int cell = turn * ${group_size} + item;
            const int level = ${name}_term == 1 ? cell % ${depth} : cell / ${high};
            const int place = ${name}_term == 1 ? cell / ${depth} : cell % ${high};
            const int ${axis} = min(first_${axis} + place, ${axis}s - 1), term = slab + level;
            ${tile}[level][place] = term < end ? ${name}[${axis} * ${name}_${axis} + term * ${name}_term] : 0;
        }
% endfor
        barrier(CLK_LOCAL_MEM_FENCE);
        #pragma unroll 4
        for (int level = 0; level < ${depth}; ++level) {
% for i in range(patch):
            const ${real} left${i} = lefts[level][y + ${i * side}], right${i} = rights[level][x + ${i * side}];
% endfor
% for i in range(patch):
  % for j in range(patch):
            sums[${i}][${j}] = ${fma(f"left{i}", f"right{j}", f"sums[{i}][{j}]", 1)};
  % endfor
% endfor
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    #pragma unroll
    for (int cell = 0; cell < ${patch * patch}; ++cell) {
        const int row = first_row + y + cell / ${patch} * ${side}, column = first_column + x + cell % ${patch} * ${side};
        if (row < rows && column < columns) out[row * out_row + column * out_column] = sums[cell / ${patch}][cell % ${patch}];
    }
</%def>

<%def name="on_cpu()">
    <% vector, each = f"{real}{lanes}", wide // lanes %>
    const int height = min(${high}, rows - first_row), breadth = min(${wide}, columns - first_column);
    ${vector} packed[${depth * each}], totals[${high * each}];
    for (int cell = 0; cell < ${high * each}; ++cell) totals[cell] = 0;
    for (int slab = split * span; slab < end; slab += ${depth}) {
        const int levels = min(${depth}, end - slab);
        for (int level = 0; level < levels; ++level) {
            __global const ${real} *const from = b + (slab + level) * b_term + first_column * b_column;
            if (b_column == 1 && breadth == ${wide}) {
                for (int n = 0; n < ${each}; ++n) packed[level * ${each} + n] = vload${lanes}(n, from);
            } else {
                for (int n = 0; n < ${wide}; ++n) ((${real} *)packed)[level * ${wide} + n] = n < breadth ? from[n * b_column] : 0;
            }
        }
        for (int top = 0; top < height; top += ${patch})
        for (int panel = 0; panel * ${lanes} < breadth; panel += 2) {
% for i in range(patch):
            __global const ${real} *const row${i} = a + min(first_row + top + ${i}, rows - 1) * a_row + slab * a_term;
            ${vector} low${i} = 0, high${i} = 0;
% endfor
            for (long level = 0; level < levels; ++level) {
                const ${vector} low = packed[level * ${each} + panel], high = packed[level * ${each} + panel + 1];
% for i in range(patch):
                const ${vector} left${i} = (${vector})(row${i}[level * a_term]);
                low${i} = ${fma(f"left{i}", "low", f"low{i}", lanes)};
                high${i} = ${fma(f"left{i}", "high", f"high{i}", lanes)};
% endfor
            }
% for i in range(patch):
            totals[(top + ${i}) * ${each} + panel] += low${i};
            totals[(top + ${i}) * ${each} + panel + 1] += high${i};
% endfor
        }
    }
    for (int row = 0; row < height; ++row)
    for (int n = 0; n < breadth; ++n) {
        out[(first_row + row) * out_row + (first_column + n) * out_column] = ((${real} *)totals)[row * ${wide} + n];
    }
</%def>
