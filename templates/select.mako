## Finds the key of one rank in each row. Each pass counts the next digit of the keys that begin as
## it does. A row that is one chunk takes `rows`; longer ones take a launch for each step. A CPU
## runs this with one work-item in each group.
<%! from pyfuse_cl.codegen.selecting import SelectHooks as Hooks %>
<%namespace name="routine" file="routine.mako"/>
<%namespace name="group_scan" file="group_scan.mako"/>

<%def name="chunk()">
    const int item = get_local_id(0);
    const ${k.index} row = group / ${k.size("chunks")}, part = group % ${k.size("chunks")};
    const ${k.index} row_start = row * ${k.size("length")};
    ${routine.chunk("part", "length")}
</%def>

## What is known: the bits of the key above the `unknown` last, how many keys lie below all that
## begin so, and how many begin so.
<%def name="start()">
    ${k.type("ranks")} given;
    ${routine.load("ranks", "row", "given")}
    ${k.key()} prefix = 0;
    ${k.index} rank = given, below = 0, equal = 0;
</%def>
<%def name="recall()">
    __global ulong *known = ${k.found()} + 4 * row;
    ${k.key()} prefix = known[0];
    ${k.index} rank = known[1], below = known[2], equal = known[3];
</%def>
<%def name="note()">
    if (item == 0) vstore4((ulong4)(prefix, rank, below, equal), row, ${k.found()});
</%def>

## Declares the `element` at a column, and its `key`.
<%def name="read(column, width=1)">
    ${k.type("keys", width)} element;
    ${routine.load("keys", f"row_start + {column}", "element", width)}
    const ${k.key(width)} key = ${k.key_of("element", width)};
</%def>

<%def name="tally_digits()">
    <% tally, lanes = k.local("tally", "uint", k.tile), k.lanes %>
    const int shift = max((int)unknown - ${k.digit_bits}, 0);
    const uint digits = 1u << ((int)unknown - shift);
    const ${k.key()} leading = unknown == ${k.key_bits} ? 0 : ~(${k.key()})0 << unknown;
    for (int digit = item; digit < ${k.tile}; digit += ${k.group_size}) ${tally}[digit] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    ${k.index} column = first + item;
% if lanes > 1:
    ## Neighbours often have one digit. With a table each, they do not wait for each other's counts.
    uint spread[${4 * (k.tile + 16)}];
    for (int digit = 0; digit < ${4 * (k.tile + 16)}; digit += 16) vstore16((uint16)(0), 0, spread + digit);
    while (column <= end - ${lanes}) {
        uint batch[256];
        int filled = 0;
        for (; filled < 256 && column <= end - ${lanes}; column += ${lanes}) {
            ${read("column", lanes)}
            const int${lanes} begins = convert_int${lanes}((key & leading) == prefix);
            const uint${lanes} digit = convert_uint${lanes}(key >> shift) & (digits - 1);
            vstore${lanes}(select((uint${lanes})(${k.tile}), digit, begins), 0, batch + filled);
            filled += any(begins) * ${lanes};
        }
        for (int n = 0; n < filled; n += 4) {
  % for table in range(4):
            ++spread[${table * (k.tile + 16)} + batch[n + ${table}]];
  % endfor
        }
    }
    for (int digit = 0; digit < ${k.tile}; digit += 16) {
        vstore16(${" + ".join(f"vload16(0, spread + digit + {table * (k.tile + 16)})" for table in range(4))}, 0, ${tally} + digit);
    }
% endif
    for (; column < end; column += ${k.group_size}) {
        ${read("column")}
% if k.group_size == 1:
        ${tally}[key >> shift & (digits - 1)] += (key & leading) == prefix;
% else:
        if ((key & leading) == prefix) atomic_inc(${tally} + (key >> shift & (digits - 1)));
% endif
    }
    barrier(CLK_LOCAL_MEM_FENCE);
</%def>

## Adds to what is known the digit whose keys hold the rank. Each work-item looks at a run of them.
<%def name="choose_digit(counts)">
    <% run, chosen = max(k.tile // k.group_size, 1), k.local("chosen", k.index, 3) %>
    const int lowest = item * ${run};
    ${k.index} held = 0;
    for (int digit = lowest; digit < min(lowest + ${run}, ${k.tile}); ++digit) held += ${counts}[digit];
    ${group_scan.exclusive("held", "before", "total")}
    if (below + before <= rank && rank < below + before + held) {
        int digit = lowest;
        for (before += below; before + (${k.index})${counts}[digit] <= rank; ++digit) before += ${counts}[digit];
        ${chosen}[0] = digit;
        ${chosen}[1] = before;
        ${chosen}[2] = ${counts}[digit];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    prefix |= (${k.key()})${chosen}[0] << max((int)unknown - ${k.digit_bits}, 0);
    below = ${chosen}[1];
    equal = ${chosen}[2];
</%def>

<%def name="publish()">
% if "select" in k.wanted:
    if (item == 0) {
        const ${k.type("keys")} selected = ${k.value_of("prefix")};
        ${routine.store("row", select="selected")}
    }
% endif
</%def>

<%def name="put(to, element, column, width=1)">
% if "partition" in k.wanted:
    ${k.write("partition", f"row_start + {to}", element, width)}
% endif
% if "argpartition" in k.wanted:
    ${k.write("argpartition", f"row_start + {to}", column, width)}
% endif
</%def>

## Writes a chunk's keys to the row, from where its smaller, its equal and its greater ones start.
<%def name="split_chunk()">
% if k.group_size == 1:
    ${k.index} column = first;
  % if k.lanes > 1:
    <% many = f"{k.index}{k.lanes}" %>
    <% steps = f"({many})({', '.join(map(str, range(k.lanes)))})" %>
    <% numbers = f"convert_long{k.lanes}({steps} + column)" %>
    for (; column <= end - ${k.lanes}; column += ${k.lanes}) {
        ${read("column", k.lanes)}
        if (all(key < prefix)) {
            ${put("smaller", "element", numbers, k.lanes)}
            smaller += ${k.lanes};
        } else if (all(key > prefix)) {
            ${put("greater", "element", numbers, k.lanes)}
            greater += ${k.lanes};
        } else {
            ## One running sum along the lanes counts both the smaller and the greater.
            const ${many} is_smaller = convert_${many}(key < prefix), is_greater = convert_${many}(key > prefix);
            const ${many} own = (is_smaller & 1) | (is_greater & 256);
            ${many} sums = own;
    % for level in range(k.lanes.bit_length() - 1):
            sums += ${k.shifted("sums", 1 << level)};
    % endfor
            const ${many} lower = (sums - own) & 255, higher = (sums - own) >> 8;
            const ${many} to = is_smaller ? smaller + lower : is_greater ? greater + higher : same + ${steps} - lower - higher;
    % for lane in range(k.lanes):
            ${put(f"to.s{lane:x}", f"element.s{lane:x}", f"column + {lane}")}
    % endfor
            const ${k.index} total = sums.s${f"{k.lanes - 1:x}"};
            smaller += total & 255, greater += total >> 8, same += ${k.lanes} - (total & 255) - (total >> 8);
        }
    }
  % endif
    for (; column < end; ++column) {
        ${read("column")}
        ${place("key", "column")}
    }
% else:
    for (${k.index} start = first; start < end; start += ${k.group_size * k.keys_per_item}) {
        const ${k.index} own = start + item * ${k.keys_per_item};
        ${k.type("keys")} elements[${k.keys_per_item}];
        ${k.key()} keys[${k.keys_per_item}];
        ${k.index} packed = 0;
        #pragma unroll
        for (int n = 0; n < ${k.keys_per_item}; ++n) {
            ${read("min(own + n, end - 1)")}
            elements[n] = element;
            keys[n] = key;
            if (own + n < end) packed += (key < prefix) + ((key == prefix) << 16);
        }
        ${group_scan.exclusive("packed", "before", "total")}
        const ${k.index} next_smaller = smaller + (total & 65535), next_same = same + (total >> 16);
        const ${k.index} next_greater = greater + ${k.group_size * k.keys_per_item} - (total & 65535) - (total >> 16);
        smaller += before & 65535;
        same += before >> 16;
        greater += item * ${k.keys_per_item} - (before & 65535) - (before >> 16);
        #pragma unroll
        for (int n = 0; n < ${k.keys_per_item}; ++n) {
            const ${k.type("keys")} element = elements[n];
            if (own + n < end) {
                ${place("keys[n]", "own + n")}
            }
        }
        smaller = next_smaller, same = next_same, greater = next_greater;
    }
% endif
</%def>

<%def name="place(key, column)">
    const ${k.index} is_smaller = ${key} < prefix, is_greater = ${key} > prefix;
    const ${k.index} to = is_smaller ? smaller : is_greater ? greater : same;
    ${put("to", "element", column)}
    smaller += is_smaller, greater += is_greater, same += 1 - is_smaller - is_greater;
</%def>

<%def name="rows()">
    ${chunk()}
    ${start()}
    for (int unknown = ${k.key_bits}; unknown > 0; unknown -= ${k.digit_bits}) {
        ${tally_digits()}
        ${choose_digit("tally")}
    }
    ${publish()}
% if k.splits:
    ${k.index} smaller = 0, same = below, greater = below + equal;
    ${split_chunk()}
% endif
</%def>

<%def name="begin()">
    const int item = get_local_id(0);
    const ${k.index} row = group;
    ${start()}
    ${note()}
    for (int digit = item; digit < ${k.tile}; digit += ${k.group_size}) ${k.counts()}[(long)row * ${k.tile} + digit] = 0;
</%def>

<%def name="count()">
    ${chunk()}
    ${recall()}
    const int unknown = ${k.unknown_bits()};
    ${tally_digits()}
    for (int digit = item; digit < ${k.tile}; digit += ${k.group_size}) {
        __global uint *halves = (__global uint *)(${k.counts()} + (long)row * ${k.tile} + digit);
        const uint count = tally[digit];
% if k.kernel.wide:
        if (count && atomic_add(halves, count) > ~count) atomic_inc(halves + 1);
% else:
        if (count) atomic_add(halves, count);
% endif
    }
</%def>

<%def name="choose()">
    const int item = get_local_id(0), unknown = ${k.unknown_bits()};
    const ${k.index} row = group;
    __global ulong *counts = ${k.counts()} + (long)row * ${k.tile};
    ${recall()}
    ${choose_digit("counts")}
    barrier(CLK_GLOBAL_MEM_FENCE);
    for (int digit = item; digit < ${k.tile}; digit += ${k.group_size}) counts[digit] = 0;
    ${note()}
    if (unknown <= ${k.digit_bits}) {
        ${publish()}
    }
</%def>

<%def name="survey()">
    ${chunk()}
    ${recall()}
    ${k.index} smaller = 0, same = 0, column = first + item;
% if k.lanes > 1:
    int${k.lanes} smaller_lanes = 0, same_lanes = 0;
    for (; column <= end - ${k.lanes}; column += ${k.lanes}) {
        ${read("column", k.lanes)}
        smaller_lanes -= convert_int${k.lanes}(key < prefix);
        same_lanes -= convert_int${k.lanes}(key == prefix);
    }
  % for lane in range(k.lanes):
    smaller += smaller_lanes.s${f"{lane:x}"}, same += same_lanes.s${f"{lane:x}"};
  % endfor
% endif
    for (; column < end; column += ${k.group_size}) {
        ${read("column")}
        smaller += key < prefix, same += key == prefix;
    }
    ${group_scan.exclusive("smaller", "smaller_before", "all_smaller")}
    ${group_scan.exclusive("same", "same_before", "all_same")}
    if (item == 0) vstore2((${k.index}2)(all_smaller, all_same), group, ${k.shares()});
</%def>

<%def name="split()">
    ${chunk()}
    ${recall()}
    ${k.index}2 share = 0;
    for (int other = item; other < part; other += ${k.group_size}) share += vload2(group - part + other, ${k.shares()});
    ${group_scan.exclusive("share.x", "smaller_before", "all_smaller")}
    ${group_scan.exclusive("share.y", "same_before", "all_same")}
    ${k.index} smaller = all_smaller, same = below + all_same;
    ${k.index} greater = below + equal + first - all_smaller - all_same;
    ${split_chunk()}
</%def>
