// The frame around a lifted loop. Each work-item runs its own share of a batch's turns.
// An address is a count of bytes from `memory`.
#pragma OPENCL FP_CONTRACT OFF
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

typedef __global uchar *Memory;
typedef struct {
    long buffer;  // where the host has the kernel's buffer, if they share their addresses
    long origin;
    long inputs, rows, row_bytes;
    long turns, workers;
    long scratch, room;  // the first work-item's temporaries, and the bytes that each one has
    long fuel;
} Batch;

enum { FINISHED, ENDED, FULL, UNSENT, HALTED };

#define AT(type, address) (*(__global type *)(memory + (address)))
#define RARELY(test) __builtin_expect(!!(test), 0)
#define STOP(why) { status = why; goto stopped; }
#define SWAP(a, b) { const long first = a; a = b; b = first; }
#define POSITION(found, index, extent, stop) \
    found = index; \
    if (RARELY((ulong)found >= (ulong)(extent))) { \
        found += extent; \
        if ((ulong)found >= (ulong)(extent)) stop \
    }

// Intel's CPU compiler reorders a sum of floats in any loop that it may vectorise.
#define IN_ORDER _Pragma("clang loop vectorize(disable) interleave(disable)")
#define UNROLLED _Pragma("clang loop vectorize(disable) unroll(full)")
#if IN_HOST
#define INDEPENDENT _Pragma("clang loop vectorize(assume_safety) vectorize_width(4) interleave_count(2)")
// The host sets the buffer's first byte at Ctrl-C.
#define SPEND(turns) \
    if (RARELY((turns) > batch.fuel || *(volatile __global uchar *)buffer)) STOP(HALTED)
#else
#define INDEPENDENT
#define SPEND(turns) if (RARELY((fuel -= (turns)) < 0)) STOP(HALTED)
#endif

// Temporaries. Each has 64 bytes before it.
#define TAKE(address, nbytes) \
    address = top + 64; \
    top = address + (((nbytes) + 63) & -64); \
    if (RARELY(top > scratch + batch.room)) STOP(FULL)
#define RESERVE(address, size, nbytes) \
    if (RARELY(size <= (nbytes))) { size = max(2 * size, (long)(nbytes) + 1); TAKE(address, size) }

// Lists: a length, a capacity, item 0's address, whether an item was set, and the first item sent.
#define NEW_LIST(list, capacity) \
    AT(long, list) = 0; AT(long, list + 8) = capacity; AT(long, list + 16) = list + 40; \
    AT(long, list + 24) = 0; AT(long, list + 32) = 0;
#define APPEND(row, list, width) { \
    const long length = AT(long, list), first = AT(long, list + 32); \
    if (RARELY(length == AT(long, list + 8))) { \
        const long capacity = 2 * (length - first) + 16; \
        TAKE(row, capacity * width) \
        copy(memory, row, AT(long, list + 16) + first * width, (length - first) * width); \
        AT(long, list + 8) = first + capacity; \
        AT(long, list + 16) = row - first * width; \
    } \
    row = AT(long, list + 16) + length * width; \
    AT(long, list) = length + 1; \
}

#define TRUNCATE(list, length, width) { \
    const long unsent = max(AT(long, list + 32) - (length), 0L); \
    AT(long, list) = length; AT(long, list + 8) -= unsent; AT(long, list + 16) += unsent * width; \
    AT(long, list + 24) = 1; AT(long, list + 32) -= unsent; \
}

static __attribute__((noinline)) void copy(Memory memory, long to, long from, long nbytes) {
    long at = 0;
    for (; at + 16 <= nbytes; at += 16) vstore16(vload16(0, memory + from + at), 0, memory + to + at);
    for (; at < nbytes; at++) memory[to + at] = memory[from + at];
}

// A large array is saved a page at a time, before it is first written. Its shadow has a flag for
// each page, going down from its start.
#define PAGE 4096
#define SAVED 1
#define ZEROS 2
#define TOUCH(start, nbytes, shadow, address) \
    if ((ulong)(address - start) < (ulong)nbytes && \
        RARELY(!memory[shadow - 1 - (ulong)(address - start) / PAGE])) \
        save_page(memory, start, nbytes, shadow, address);

static __attribute__((noinline)) void save_page(
    Memory memory, long start, long nbytes, long shadow, long address) {
    const long page = (address - start) / PAGE, at = page * PAGE;
    const long count = min(nbytes - at, (long)PAGE), word = (start + at + 3) & -4L;
    long bits = count < PAGE;
    if (!bits) {
        // If its first use were a read, Linux would give fresh memory small pages, at many faults.
        const int old = atomic_xchg((volatile __global int *)&AT(int, word), 0);
        AT(int, word) = old;
        for (long i = 0; i < PAGE; i += 8) bits |= as_long(vload8(0, &AT(uchar, start + at + i)));
    }
    memory[shadow - 1 - page] = bits ? SAVED : ZEROS;
    if (bits) copy(memory, shadow + at, start + at, count);
}

static __attribute__((noinline)) void touch_run(
    Memory memory, long start, long nbytes, long shadow, long first, long count, long stride) {
    const long last = first + (count - 1) * stride, step = max((long)abs(stride), (long)PAGE);
    if (count <= 0) return;
    for (long address = min(first, last); address < max(first, last); address += step) {
        TOUCH(start, nbytes, shadow, address)
    }
    TOUCH(start, nbytes, shadow, max(first, last))
}

static inline long range_length(long start, long stop, long step) {
    if (step > 0) return stop > start ? (stop - start - 1) / step + 1 : 0;
    return stop < start ? (start - stop - 1) / -step + 1 : 0;
}

// A hash, with one more number in it. Equal numbers of any type are equal as doubles.
static inline long hashed(long code, double x) {
    const ulong bits = as_ulong(x + 0.0) ^ ((ulong)code + 1) * 0xD6E8FEB86659FD93UL;
    const ulong mixed = (bits ^ bits >> 32) * 0x9E3779B97F4A7C15UL;
    return mixed ^ mixed >> 29;
}

// A table's index: how many slots it has, has used and has in use, and then the slots. Each is a
// hash and 1 + an entry's place, or 0 if it is free, or -1 if its entry has been removed.
#define SLOT(index, at) ((index) + 32 + 16 * ((at) & (AT(long, index) - 1)))
#define LINK(index, code, place) \
    if (RARELY(!index || 2 * AT(long, index + 8) > AT(long, index))) { \
        const long old = index, size = old ? 8L << (64 - clz(AT(long, old + 16) / 2 + 1)) : 16; \
        TAKE(index, 32 + 16 * size) \
        move_index(memory, index, size, old); \
    } \
    link_entry(memory, index, code, place + 1);

static __attribute__((noinline)) void link_entry(Memory memory, long index, long code, long entry) {
    long at = code;
    while (AT(long, SLOT(index, at) + 8) > 0) at++;
    AT(long, index + 8) += !AT(long, SLOT(index, at) + 8);
    AT(long, index + 16) += 1;
    AT(long, SLOT(index, at)) = code;
    AT(long, SLOT(index, at) + 8) = entry;
}

static __attribute__((noinline)) void move_index(Memory memory, long index, long size, long old) {
    for (long at = 0; at < 4 + 2 * size; at++) AT(long, index + 8 * at) = 0;
    AT(long, index) = size;
    for (long at = 0; old && at < AT(long, old); at++) {
        const long entry = AT(long, SLOT(old, at) + 8);
        if (entry > 0) link_entry(memory, index, AT(long, SLOT(old, at)), entry);
    }
}

// The place of the entry with this hash, or -1.
static __attribute__((noinline)) long find_entry(Memory memory, long index, long code, int removes) {
    for (long at = code, entry; (entry = AT(long, SLOT(index, at) + 8)); at++) {
        if (entry < 0 || AT(long, SLOT(index, at)) != code) continue;
        if (removes) { AT(long, SLOT(index, at) + 8) = -1; AT(long, index + 16) -= 1; }
        return entry - 1;
    }
    return -1;
}

// Smith's division, as Python has it. A divisor of zero gives NaN.
static inline double2 quotient(double a, double b, double c, double d) {
    if (fabs(c) >= fabs(d)) {
        const double ratio = d / c, size = c + d * ratio;
        return (double2)((a + b * ratio) / size, (b - a * ratio) / size);
    }
    const double ratio = c / d, size = c * ratio + d;
    return (double2)((a * ratio + b) / size, (b * ratio - a) / size);
}

// Python's is its own, and is rounded correctly. Extreme sizes give NaN, which stops the kernel.
static inline double python_hypot(double x, double y) {
    const double a = fmax(x * x, y * y), b = fmin(x * x, y * y), sum = a + b, root = sqrt(sum);
    if (x != x || y != y || !(sum > 1e-250 && sum < 1e250)) return x == 0 && y == 0 ? 0.0 : (double)NAN;
    const double lost = (b - (sum - a)) + fma(x, x, -(x * x)) + fma(y, y, -(y * y));
    return root + (fma(-root, root, sum) + lost) / (2 * root);
}

// Python rounds the exact product, ties to even. `scale` is a power of ten.
static inline double python_round(double x, double scale) {
    const double y = x * scale, lost = fma(x, scale, -y), nearest = rint(y);
    if (!(fabs(y) < 0x1p51)) return NAN;
    const bool is_decided = fabs(y - nearest) == 0.5 && lost != 0;
    return copysign(is_decided ? y + copysign(0.5, lost) : nearest, x) / scale;
}

// NumPy's pairwise sum: eight running sums of reals, in blocks of up to 128.
#define SUM(T, R, LANES, JOINED, GATHERED) \
static inline T block_##T(Memory memory, long at, long n, long stride) { \
    T total = 0; \
    long i = 0; \
    if (n >= LANES) { \
        R##8 r = stride == sizeof(T) ? vload8(0, &AT(R, at)) : (R##8)(GATHERED(T, R)); \
        IN_ORDER for (i = LANES; i + LANES <= n; i += LANES) \
            r += stride == sizeof(T) ? vload8(0, &AT(R, at + i * stride)) : (R##8)(GATHERED(T, R)); \
        total = JOINED; \
    } \
    IN_ORDER for (; i < n; i++) total += ITEM_##LANES(R, 0); \
    return total; \
} \
static __attribute__((noinline)) T sum_##T(Memory memory, long at, long n, long stride) { \
    T left[48]; \
    long right[48]; \
    for (int depth = 0;;) { \
        for (; n > 16 * LANES; n -= right[depth++]) right[depth] = n - n / 2 / LANES * LANES; \
        T total = block_##T(memory, at, n, stride); \
        at += n * stride; \
        IN_ORDER while (depth && !right[depth - 1]) total = left[--depth] + total; \
        if (!depth) return total; \
        left[depth - 1] = total; \
        n = right[depth - 1]; \
        right[depth - 1] = 0; \
    } \
}
#define ITEM_8(R, k) AT(R, at + (i + k) * stride)
#define ITEM_4(R, k) vload2(0, &ITEM_8(R, k))
#define REALS(T, R) ITEM_8(R, 0), ITEM_8(R, 1), ITEM_8(R, 2), ITEM_8(R, 3), \
    ITEM_8(R, 4), ITEM_8(R, 5), ITEM_8(R, 6), ITEM_8(R, 7)
#define PAIRS(T, R) ITEM_4(R, 0), ITEM_4(R, 1), ITEM_4(R, 2), ITEM_4(R, 3)
#define SUMS(R) \
    SUM(R, R, 8, ((r.s0 + r.s1) + (r.s2 + r.s3)) + ((r.s4 + r.s5) + (r.s6 + r.s7)), REALS) \
    SUM(R##2, R, 4, (r.s01 + r.s23) + (r.s45 + r.s67), PAIRS)

// Of a run with no gaps. Intel's compiler vectorises no such fold itself.
#define EXTREME(name, R, I, BEATS) \
static __attribute__((noinline)) R name##_##R(Memory memory, long at, long n, long stride) { \
    __global const R *x = &AT(R, at); \
    R best = x[0]; \
    long i = 0; \
    if (n >= 16) { \
        R##16 lanes = best; \
        I##16 is_nan = 0; \
        for (; i + 16 <= n; i += 16) { \
            const R##16 next = vload16(0, x + i); \
            lanes = next BEATS lanes ? next : lanes; \
            is_nan |= next != next; \
        } \
        if (any(is_nan)) return NAN; \
        R each[16]; \
        vstore16(lanes, 0, each); \
        for (int lane = 0; lane < 16; lane++) best = each[lane] BEATS best ? each[lane] : best; \
    } \
    for (; i < n; i++) best = x[i] BEATS best || x[i] != x[i] ? x[i] : best; \
    return best; \
}

SUMS(float) SUMS(double)
EXTREME(greatest, float, int, >) EXTREME(greatest, double, long, >)
EXTREME(least, float, int, <) EXTREME(least, double, long, <)

#if CALLS_HOST
// OpenCL C has no pointers to functions. So each of these jumps to its sixth argument, which
// System V on x86-64 passes in r9, and leaves the others where that function expects its own.
#define PARAMETERS(R) long a, long b, long c, long d, long e, long function, R x, R y
#if CALLS_HOST == 1  // PoCL links no name that it has not compiled.
#define JUMP(T, R) __attribute__((naked, noinline)) T host_##T(PARAMETERS(R)) { __asm__("jmp *%r9"); }
#else  // Intel's compiler takes no assembly inside a function.
#define JUMP(T, R) T host_##T(PARAMETERS(R));
__asm__(".pushsection .text\nhost_long:\nhost_float:\nhost_double: jmp *%r9\n.popsection\n");
#endif
JUMP(long, double) JUMP(float, float) JUMP(double, double)

// `pow` errs by less than 0.515 ULP, so it gives the rounded product unless that is nearly a tie.
static inline double host_square(long pow_function, double x) {
    const double square = x * x, lost = fma(x, x, -square);
    if (RARELY(square + 1.04 * lost != square || !(square < 1e30) || (square < 1e-30 && x != 0)))
        return host_double(0, 0, 0, 0, 0, pow_function, x, 2.0);
    return square;
}
#endif

$helpers
__kernel ATTRIBUTES void NAME(Memory buffer, const Batch batch) {
    const long worker = get_global_id(0);
#if IN_HOST
    if ((long)buffer != batch.buffer) return;
    const Memory memory = (Memory)batch.origin;
#else
    if (worker >= batch.workers) return;
    const Memory memory = buffer;
    long fuel = batch.fuel;
#endif
    const long scratch = batch.scratch + worker * batch.room;
    const long row = batch.rows + worker * batch.row_bytes;
    const long last = batch.turns * (worker + 1) / batch.workers;
    long turn = batch.turns * worker / batch.workers;
    long status = FINISHED, top = scratch + $fixed_bytes, serial = worker << 40;
$declarations
$body
finished:
$outputs
stopped:
    AT(long, row) = status;
    AT(long, row + 8) = turn;
}
