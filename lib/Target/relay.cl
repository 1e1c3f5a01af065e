// A relay: work-groups draw tickets for the shares of its legs, in order, and
// count the shares that are done. Both counters wrap to zero as the launch ends.

// The words of a leg's row. Its copy in local memory has the share's number in
// place of the leg's first ticket.
enum { LEG_END, LEG_SHARE, LEG_AWAITED, LEG_KIND, LEG_TIMER };

typedef struct {
  __global uint *drawn, *done, *cycles;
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

// Each work-group's last ticket is beyond the shares.
static inline uint draw_ticket(const Relay *relay) {
  uint ticket;
  asm volatile("atom.relaxed.gpu.global.inc.u32 %0, [%1], %2;"
      : "=r"(ticket)
      : "l"(relay->drawn), "r"(relay->shares + (uint)get_num_groups(0) - 1));
  return ticket;
}

static inline Relay start_relay(__global uchar *progress,
                                __global const uchar *table, uint width,
                                uint shares) {
  __global uint *words = (__global uint *)progress;
  Relay relay = {words, words + 32, words + 64, (__global const uint *)table,
                 width, shares, 0, 0};
  return relay;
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

// Waits until the next share can run. False if none is left.
static inline bool start_share(Relay *relay, __local uint *leg) {
  if (relay_item() == 0) {
    const uint ticket = draw_ticket(relay);
    while (ticket >= relay->row[LEG_END])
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
  return leg[LEG_END] != UINT_MAX;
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

