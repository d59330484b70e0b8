## Stable sorts on a GPU. Short rows take `rows`. Long ones take `count`, perhaps `scan`, and `move`
## for each byte of the key, with a work-group for each chunk of a row.
<%! from pyfuse_cl.codegen.routines import SortHooks as Hooks %>
<%namespace name="sort" file="sort.mako"/>
<%namespace name="group_scan" file="group_scan.mako"/>

## A bitonic network over as many rows as fit a tile, each padded to a power of two. Ties go to the
## earlier origin, which makes it stable and leaves the padding last.
<%def name="rows()">
    <%
        keys, origins = k.local("keys", k.key, k.tile), k.local("origins", "ushort", k.tile)
        length, levels = k.size("length"), k.size("levels")
    %>
    const int item = get_local_id(0);
    const int padded = 1 << ${levels};
    const ${k.index} first_row = group * ${k.size("chunk")};
    const int slots = (int)min(${k.size("chunk")}, ${k.size("rows")} - first_row) << ${levels};
    for (int slot = item; slot < slots; slot += ${k.group_size}) {
        const int column = slot & (padded - 1);
        ${k.key} key = ~(${k.key})0;
        if (column < ${length}) {
            const ${k.index} at = (first_row + (slot >> ${levels})) * ${length} + column;
            ${k.key} bits;
            ${sort.load_bits("at", "bits")}
            key = ${k.ordered("bits")};
        }
        ${keys}[slot] = key;
        ${origins}[slot] = column;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int run = 1; run < padded; run *= 2) {
        for (int gap = run; gap > 0; gap /= 2) {
            for (int pair = item; pair < slots / 2; pair += ${k.group_size}) {
                const int low = 2 * pair - (pair & (gap - 1));
                const int high = low ^ (gap == run ? 2 * run - 1 : gap);
                const ${k.key} low_key = ${keys}[low], high_key = ${keys}[high];
                const ushort low_origin = ${origins}[low], high_origin = ${origins}[high];
                if (low_key > high_key || (low_key == high_key && low_origin > high_origin)) {
                    ${keys}[low] = high_key;
                    ${keys}[high] = low_key;
                    ${origins}[low] = high_origin;
                    ${origins}[high] = low_origin;
                }
            }
            barrier(CLK_LOCAL_MEM_FENCE);
        }
    }
    for (int slot = item; slot < slots; slot += ${k.group_size}) {
        const int column = slot & (padded - 1);
        if (column < ${length}) {
            const ${k.index} row_start = (first_row + (slot >> ${levels})) * ${length};
            const int origin = ${origins}[slot];
% if "sort" in k.wanted:
            ${k.key} bits;
            ${sort.load_bits("row_start + origin", "bits")}
% endif
            ${sort.put("row_start + column", "bits", "origin")}
        }
    }
</%def>

## How often each digit occurs in the chunk.
<%def name="count()">
    <% tally = k.local("tally", "uint", 256) %>
    const int item = get_local_id(0);
    ${sort.chunk()}
    for (int digit = item; digit < 256; digit += ${k.group_size}) ${tally}[digit] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (${k.index} start = first + item; start < end; start += ${k.tile}) {
        ## All of the loads start before the first is needed.
        ${k.key} bits[${k.per_item}];
        #pragma unroll
        for (int n = 0; n < ${k.per_item}; ++n) {
            const ${k.index} at = row_start + min(start + n * ${k.group_size}, end - 1);
            ${sort.load_bits("at", "bits[n]")}
        }
        #pragma unroll
        for (int n = 0; n < ${k.per_item}; ++n) {
            if (start + n * ${k.group_size} < end) atomic_add(${tally} + ${k.digit("bits[n]")}, 1u);
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int digit = item; digit < 256; digit += ${k.group_size}) {
        row_counts[digit * ${k.size("chunks")} + part] = ${tally}[digit];
    }
</%def>

## For one digit of one row: turns each chunk's count into the count of the chunks before it.
<%def name="scan()">
    const int item = get_local_id(0);
    __global ${k.index} *own = ${k.buffer("counts")} + (long)group * ${k.size("chunks")};
    const int share = (${k.size("chunks")} + ${k.group_size - 1}) / ${k.group_size};
    const int first = item * share, end = min(first + share, (int)${k.size("chunks")});
    ${k.index} sum = 0;
    for (int part = first; part < end; ++part) sum += own[part];
    ${group_scan.exclusive("sum", "before", "total")}
    for (int part = first; part < end; ++part) {
        const ${k.index} count = own[part];
        own[part] = before;
        before += count;
    }
    if (item == 0) ${k.buffer("totals")}[group] = total;
</%def>

## Declares `peers`: a bit for each member of the team that holds the same `digit`.
<%def name="find_peers()">
% if k.votes:
    uint peers = ~0u;
    #pragma unroll
    for (int bit = 0; bit < 8; ++bit) {
        const uint set = digit & (1u << bit);
        uint voters;
        asm volatile("{ .reg .pred yes; setp.ne.u32 yes, %1, 0; vote.sync.ballot.b32 %0, yes, 0xffffffff; }" : "=r"(voters) : "r"(set));
        peers &= set ? voters : ~voters;
    }
% else:
    atomic_or(team_masks + digit, 1u << member);
    barrier(CLK_LOCAL_MEM_FENCE);
    const uint peers = team_masks[digit];
% endif
</%def>

<%def name="team_barrier()">
% if k.votes:
    asm volatile("bar.warp.sync 0xffffffff;" ::: "memory");
% else:
    barrier(CLK_LOCAL_MEM_FENCE);
% endif
</%def>

## Sorts each tile by its digit in local memory, so that the writes of a digit are neighbours.
<%def name="move()">
    <%
        owned = 256 // k.group_size  # consecutive digits that a work-item keeps the books for
        seen = k.local("seen", "uint", k.teams * 256)
        shifts = k.local("shifts", k.index, 256)
        staged = k.local("staged", k.key, k.tile)
        if k.finds_positions:
            staged_origins = k.local("staged_origins", k.index, k.tile)
    %>
    const int item = get_local_id(0);
    ${sort.chunk()}
    const int member = item % ${k.team}, team = item / ${k.team};
    __local volatile uint *team_seen = ${seen} + team * 256;
% if not k.votes:
    __local volatile uint *team_masks = ${k.local("masks", "uint", k.teams * 256)} + team * 256;
    for (int digit = member; digit < 256; digit += ${k.team}) team_masks[digit] = 0;
% endif

    ## Where in the row this chunk's next element with each digit goes.
    ${k.index} next[${owned}];
    ${k.index} in_row = 0;
    for (int d = 0; d < ${owned}; ++d) {
        const int digit = item * ${owned} + d;
        next[d] = in_row;
% if "scan" in k.schedule.jobs:
        next[d] += row_counts[digit * ${k.size("chunks")} + part];
        in_row += ${k.buffer("totals")}[row * 256 + digit];
% else:
        for (int other = 0; other < ${k.size("chunks")}; ++other) {
            const ${k.index} count = row_counts[digit * ${k.size("chunks")} + other];
            next[d] += other < part ? count : 0;
            in_row += count;
        }
% endif
    }
    ${group_scan.exclusive("in_row", "lower_in_row", "row_total")}
    for (int d = 0; d < ${owned}; ++d) next[d] += lower_in_row;

    ## No chunk is empty, and PoCL 5 miscompiles this loop if it might be skipped.
    ${k.index} start = first;
    do {
        ## A team takes a consecutive part of the tile, and its members take turns.
        const ${k.index} own = start + team * ${k.team * k.per_item} + member;
        ${k.key} bits[${k.per_item}];
        uint places[${k.per_item}];
% if k.finds_positions:
        ${k.index} origins[${k.per_item}];
% endif
        #pragma unroll
        for (int n = 0; n < ${k.per_item}; ++n) {
            const ${k.index} column = min(own + n * ${k.team}, end - 1);
            ${sort.load_bits("row_start + column", "bits[n]")}
% if k.finds_positions:
            origins[n] = ${k.origin("row_start + column", "column")};
% endif
        }
        for (int digit = member; digit < 256; digit += ${k.team}) team_seen[digit] = 0;
        barrier(CLK_LOCAL_MEM_FENCE);

        ## Each key's rank among its team's keys with the same digit. Padding goes last.
% if k.votes:
        #pragma unroll
% endif
        for (int n = 0; n < ${k.per_item}; ++n) {
            const uint digit = own + n * ${k.team} < end ? ${k.digit("bits[n]")} : 255;
            ${find_peers()}
            const uint earlier = popcount(peers & ((1u << member) - 1));
            const uint rank = team_seen[digit] + earlier;
            places[n] = rank << 8 | digit;
            ${team_barrier()}
            if (earlier == 0) {
                team_seen[digit] = rank + popcount(peers);
% if not k.votes:
                team_masks[digit] = 0;
% endif
            }
            ${team_barrier()}
        }
        barrier(CLK_LOCAL_MEM_FENCE);

        ## Each team's count of a digit becomes the slot of its first such key.
        ${k.index} in_tile = 0;
        for (int d = 0; d < ${owned}; ++d) {
            for (int t = 0; t < ${k.teams}; ++t) in_tile += ${seen}[t * 256 + item * ${owned} + d];
        }
        ${group_scan.exclusive("in_tile", "slot", "tile_total")}
        for (int d = 0; d < ${owned}; ++d) {
            const int digit = item * ${owned} + d;
            ${shifts}[digit] = row_start + next[d] - slot;
            for (int t = 0; t < ${k.teams}; ++t) {
                const uint count = ${seen}[t * 256 + digit];
                ${seen}[t * 256 + digit] = slot;
                slot += count;
                next[d] += count;
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        #pragma unroll
        for (int n = 0; n < ${k.per_item}; ++n) {
            const uint place = team_seen[places[n] & 255] + (places[n] >> 8);
            ${staged}[place] = bits[n];
% if k.finds_positions:
            ${staged_origins}[place] = origins[n];
% endif
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        #pragma unroll
        for (int n = 0; n < ${k.per_item}; ++n) {
            const int place = n * ${k.group_size} + item;
            if (start + place < end) {
                const ${k.key} moved = ${staged}[place];
                const ${k.index} to = ${shifts}[${k.digit("moved")}] + place;
                ${sort.put("to", "moved", "staged_origins[place]")}
            }
        }
    } while ((start += ${k.tile}) < end);
</%def>
