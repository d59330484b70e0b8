## Stable sorts on a CPU. Short rows take `rows`. Long ones take `count` and `move` for each byte of
## the key, with a work-item for each chunk of a row.
<%! from pyfuse_cl.codegen.routines import SortHooks as Hooks %>
<%namespace name="sort" file="sort.mako"/>

<%def name="rows()">
    <% length = k.size("length") %>
    ${k.key} elements[${k.tile}], keys[${k.tile}];
    ushort orders[2][${k.tile}];
    const ${k.index} first_row = group * ${k.size("chunk")};
    const ${k.index} end_row = min(first_row + ${k.size("chunk")}, ${k.size("rows")});
    for (${k.index} row = first_row; row < end_row; ++row) {
        const ${k.index} row_start = row * ${length};
        for (int column = 0; column < ${length}; ++column) {
            ${k.key} bits;
            ${sort.load_bits("row_start + column", "bits")}
            elements[column] = bits;
            keys[column] = ${k.ordered("bits")};
            orders[0][column] = column;
        }
        int turn = 0;
        if (${length} <= 48) {
            ## Counting the keys that go before each one has no branch to mispredict.
            for (int column = 0; column < ${length}; ++column) {
                const ${k.key} key = keys[column];
                int rank = 0;
                for (int other = 0; other < ${length}; ++other) {
                    rank += (keys[other] < key) | ((keys[other] == key) & (other < column));
                }
                orders[0][rank] = column;
            }
        } else {
            for (int shift = 0; shift < ${8 * k.digits}; shift += 8, turn ^= 1) {
                ushort next[256];
                for (int digit = 0; digit < 256; ++digit) next[digit] = 0;
                for (int column = 0; column < ${length}; ++column) ++next[keys[column] >> shift & 255];
                for (int digit = 0, lower = 0; digit < 256; ++digit) {
                    const int count = next[digit];
                    next[digit] = lower;
                    lower += count;
                }
                for (int column = 0; column < ${length}; ++column) {
                    const ushort origin = orders[turn][column];
                    orders[turn ^ 1][next[keys[origin] >> shift & 255]++] = origin;
                }
            }
        }
        for (int column = 0; column < ${length}; ++column) {
            const int origin = orders[turn][column];
            ${sort.put("row_start + column", "elements[origin]", "origin")}
        }
    }
</%def>

<%def name="count()">
    ${sort.chunk()}
    ${k.index} tally[256];
    for (int digit = 0; digit < 256; ++digit) tally[digit] = 0;
    for (${k.index} column = first; column < end; ++column) {
        ${k.key} bits;
        ${sort.load_bits("row_start + column", "bits")}
        ++tally[${k.digit("bits")}];
    }
    for (int digit = 0; digit < 256; ++digit) row_counts[part * 256 + digit] = tally[digit];
</%def>

<%def name="move()">
    ${sort.chunk()}
    ${k.index} next[256];
    ${k.index} lower = row_start;
    for (int digit = 0; digit < 256; ++digit) {
        for (int other = 0; other < ${k.size("chunks")}; ++other) {
            if (other == part) next[digit] = lower;
            lower += row_counts[other * 256 + digit];
        }
    }
    for (${k.index} column = first; column < end; ++column) {
        ${k.key} bits;
        ${sort.load_bits("row_start + column", "bits")}
        const ${k.index} to = next[${k.digit("bits")}]++;
% if k.finds_positions:
        const ${k.index} origin = ${k.origin("row_start + column", "column")};
% endif
        ${sort.put("to", "bits", "origin")}
    }
</%def>
