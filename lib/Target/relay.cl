// A relay: work-groups draw tickets for the shares of its legs, in order, and
// count the shares that are done. Both counters wrap to zero as the launch ends.

// The words of a leg's row. Its copy in local memory has the share's number in
// place of the leg's first ticket.
enum {
  LEG_SHARE, LEG_SHARES, LEG_AWAITED, LEG_KIND, LEG_TIMER,
  LEG_NEXT_WEIGHTS, LEG_NEXT_SIZE
};

typedef struct {
  __global uint *drawn, *done, *cycles;
  // Offsets among the weights count these 64 bytes.
  __global const uint16 *weights;
  __global const uint *row;
  uint width, shares, timer, start;
} Relay;

// Opaque, or the compiler would keep what every leg derives from it in registers.
static inline int relay_item(void) {
  int item;
  asm volatile("mov.u32 %0, %%tid.x;" : "=r"(item));
  return item;
}

static inline uint read_clock(void) {
  uint cycles;
  asm volatile("mov.u32 %0, %%clock;" : "=r"(cycles));
  return cycles;
}

// A barrier for the work-items that stand in for one work-group of a leg.
#define sync_team(team, size)                                                  \
  asm volatile("barrier.sync %0, %1;" : : "r"((team) + 1), "n"(size) : "memory")

static inline Relay start_relay(__global uchar *progress,
                                __global const uchar *weights, uint table_at,
                                uint width, uint shares) {
  __global uint *words = (__global uint *)progress;
  __global const uint16 *blocks = (__global const uint16 *)weights;
  Relay relay = {words, words + 32, words + 64, blocks,
                 (__global const uint *)(blocks + table_at), width, shares, 0, 0};
  return relay;
}

// Each work-group's last ticket is beyond the shares.
static inline uint draw_ticket(const Relay *relay) {
  uint ticket;
  asm volatile("atom.relaxed.gpu.global.inc.u32 %0, [%1], %2;"
      : "=r"(ticket)
      : "l"(relay->drawn), "r"(relay->shares + (uint)get_num_groups(0) - 1));
  return ticket;
}

// Fails the launch after about a minute, rather than hang the device.
static inline void await_shares(__global uint *done, uint wanted) {
  for (uint polls = 0; polls < 1u << 28; ++polls) {
    uint seen;
    asm volatile("ld.acquire.gpu.global.u32 %0, [%1];"
        : "=r"(seen) : "l"(done) : "memory");
    if (seen >= wanted)
      return;
  }
  asm volatile("trap;");
}

// Each share asks the shared cache for its part of the next leg's weights.
static inline void fetch_ahead(const Relay *relay, __local const uint *leg) {
  const uint size = get_local_size(0);
  for (uint at = leg[LEG_SHARE] * size + relay_item(); at < leg[LEG_NEXT_SIZE];
       at += leg[LEG_SHARES] * size)
    asm volatile("prefetch.global.L2 [%0];"
        : : "l"(relay->weights + leg[LEG_NEXT_WEIGHTS] + at));
}

// Waits until the next share can run. False if none is left.
static inline bool start_share(Relay *relay, __local uint *leg) {
  if (relay_item() == 0) {
    const uint ticket = draw_ticket(relay);
    while (ticket - relay->row[LEG_SHARE] >= relay->row[LEG_SHARES])
      relay->row += relay->width;
    for (uint i = 0; i < relay->width / 4; ++i)
      ((__local uint4 *)leg)[i] = ((__global const uint4 *)relay->row)[i];
    leg[LEG_SHARE] = ticket - leg[LEG_SHARE];
    if (leg[LEG_AWAITED] > 0)
      await_shares(relay->done, leg[LEG_AWAITED]);
  }
  sync_all();
  relay->timer = leg[LEG_TIMER];
  relay->start = read_clock();
  fetch_ahead(relay, leg);
  return leg[LEG_KIND] != UINT_MAX;
}

// Other waves report, while the first looks up the next share.
static inline void finish_share(Relay *relay) {
  sync_all();
  if (relay_item() == 32)
    asm volatile("red.release.gpu.global.inc.u32 [%0], %1;"
        : : "l"(relay->done), "r"(relay->shares - 1) : "memory");
  if (relay_item() == 64 && relay->timer != UINT_MAX)
    atomic_max(relay->cycles + relay->timer, read_clock() - relay->start);
}

