## The frame around every kernel. Several independent bodies may share it, each taking a range of
## the work-groups. Bodies see `group`, and their arguments by name.
#pragma OPENCL FP_CONTRACT OFF
${helpers}
% if shuffles:
#ifndef SHUFFLES
#define SHUFFLES
  % if subgroup_size:
inline uint shuffle_32(uint value, int source) {
    return intel_sub_group_shuffle(value, (uint)source % ${subgroup_size});
}
  % else:
inline uint shuffle_32(uint value, int source) {
    uint result;
    __asm__ __volatile__("shfl.sync.idx.b32 %0, %1, %2, 31, -1;" : "=r"(result) : "r"(value), "r"(source));
    return result;
}
  % endif
inline uint2 shuffle_64(uint2 value, int source) {
    return (uint2)(shuffle_32(value.x, source), shuffle_32(value.y, source));
}
#endif
% endif
typedef struct {
% if splits_launches:
    long group_offset;
% endif
% for field in fields:
    ${field.type} ${field.name};
% endfor
} ${name}_constants;

__attribute__((reqd_work_group_size(${group_size}, 1, 1)))
% if subgroup_size:
__attribute__((intel_reqd_sub_group_size(${subgroup_size})))
% endif
% if on_cpu:
## The vectors are explicit: this stops a driver from vectorising across work-items as well.
__attribute__((vec_type_hint(float8)))
% endif
__kernel void ${name}(
% for buffer in buffers:
    ${buffer.type}${buffer.name},
% endfor
    const ${name}_constants constants)
{
% for array, count in local_arrays.items():
    __local ${array.type} ${array.name}[${count}];
% endfor
    ${index} group = get_group_id(0)${" + constants.group_offset" if splits_launches else ""};
% for branch in branches:
  % if branch.members[0].end is None:
    % for parameter, argument in branch.members[0].bindings:
    const ${parameter.type} ${parameter.name} = ${argument};
    % endfor
    ${branch.body}
  % else:
    ${"" if loop.first else "} else "}if (group < ${branch.members[-1].end}) {
        ${choose(branch)}
        ${branch.body}
    % if branch.has_barriers:
        ## In a branch with barriers, PoCL can lose what single work-items do after the last one, or
        ## have idle ones do it too. A store that all must make, then a barrier, prevents both.
        #ifdef POCL_DEVICE_ADDRESS_BITS
        volatile int rejoined = 0;
        #endif
        barrier(CLK_LOCAL_MEM_FENCE);
    % endif
    ${"}" if loop.last else ""}
  % endif
% endfor
}

<%def name="choose(branch)">
    ## Parts with one body differ only in their arguments, so the body is compiled once.
    int first_group = ${branch.start or 0};
% for parameter, argument in branch.members[0].bindings:
    ${parameter.type} ${parameter.name} = ${argument};
% endfor
% for earlier, member in zip(branch.members, branch.members[1:]):
    if (group >= ${earlier.end}) {
        first_group = ${earlier.end};
  % for parameter, argument in member.bindings:
        ${parameter.name} = ${argument};
  % endfor
    }
% endfor
    group -= first_group;
</%def>
