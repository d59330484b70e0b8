## Declares `before`, the sum of `value` over the earlier work-items of the group, and `total`.
<%def name="exclusive(value, before, total)">
    <% sums = k.local("running", k.index, k.group_size) %>
    ${k.index} ${before} = ${value};
    barrier(CLK_LOCAL_MEM_FENCE);
    ${sums}[item] = ${before};
    barrier(CLK_LOCAL_MEM_FENCE);
% for level in range(k.group_size.bit_length() - 1):
    ${before} += item >= ${1 << level} ? ${sums}[item - ${1 << level}] : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    ${sums}[item] = ${before};
    barrier(CLK_LOCAL_MEM_FENCE);
% endfor
    ${before} -= ${value};
    ## For a tiny group, Intel's CPU compiler would reuse the total of an earlier scan.
    const ${k.index} ${total} = ((volatile __local ${k.index} *)${sums})[${k.group_size - 1}];
</%def>
