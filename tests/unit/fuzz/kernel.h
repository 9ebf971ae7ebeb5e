/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/* As much of the kernel as the code under test needs, so that libFuzzer can run it unchanged. */
#include <assert.h>
#include <endian.h>
#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* These are the system's own, for user space. */
#include <linux/ip.h>
#include <linux/ipv6.h>
#include <linux/types.h>
#include <linux/udp.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef unsigned long long u64;
typedef int32_t s32;
typedef long long s64;

#undef static_assert
#define static_assert(condition) _Static_assert(condition, #condition)
#define __force
#define __percpu
#define __uninitialized
#define noinline_for_stack
#define __aligned(bytes)	__attribute__((aligned(bytes)))
#define noinline		__attribute__((noinline))
#define fallthrough		__attribute__((fallthrough))
#define likely(condition)	__builtin_expect(!!(condition), 1)
#define unlikely(condition)	__builtin_expect(!!(condition), 0)
#define READ_ONCE(value)	(value)
#define WRITE_ONCE(to, value)	((to) = (value))
#define sizeof_field(type, name) sizeof(((type *)0)->name)
#define struct_size(pointer, array, count) (sizeof(*(pointer)) + sizeof(*(pointer)->array) * (count))
#define swap(a, b)		({ typeof(a) x_ = (a); (a) = (b); (b) = x_; })
#define IS_ENABLED(option)	0
#define ARRAY_SIZE(array)	(sizeof(array) / sizeof(*(array)))
#define container_of(pointer, type, member) ((type *)((char *)(pointer) - offsetof(type, member)))

#define U8_MAX			UINT8_MAX
#define U16_MAX			UINT16_MAX
#define U32_MAX			UINT32_MAX
#define U64_MAX			UINT64_MAX
#define ETH_ALEN		6
#define ETH_DATA_LEN		1500
#define SZ_4K			0x1000
#define SZ_16K			0x4000
#define SZ_256K			0x40000
#define SZ_512K			0x80000
#define SZ_64M			0x4000000
#define SZ_1G			0x40000000
#define NSEC_PER_USEC		1000L
#define NSEC_PER_MSEC		1000000L
#define NSEC_PER_SEC		1000000000L
#define USEC_PER_MSEC		1000L
#define USEC_PER_SEC		1000000L

#define htons			htobe16
#define cpu_to_be32		htobe32
#define cpu_to_le32		htole32
#define be32_to_cpu		be32toh
#define upper_32_bits(value)	((u32)((value) >> 32))
#define lower_32_bits(value)	((u32)(value))

#define BIT(number)		(1UL << (number))
#define BIT_ULL(number)		(1ULL << (number))
#define GENMASK(high, low)	((2UL << (high)) - BIT(low))
#define __ffs			__builtin_ctzl
#define abs			llabs
#define ilog2(value)		(63 - __builtin_clzll(value))
#define FIELD_GET(mask, word)	(((word) & (mask)) >> __ffs(mask))
#define FIELD_PREP(mask, value)	(((unsigned long)(value) << __ffs(mask)) & (mask))

#define min(a, b)		({ typeof(a) x_ = (a); typeof(b) y_ = (b); x_ < y_ ? x_ : y_; })
#define max(a, b)		({ typeof(a) x_ = (a); typeof(b) y_ = (b); x_ > y_ ? x_ : y_; })
#define min3(a, b, c)		min(min(a, b), c)
#define max3(a, b, c)		max(max(a, b), c)
#define min_t(type, a, b)	min((type)(a), (type)(b))
#define max_t(type, a, b)	max((type)(a), (type)(b))
#define min_not_zero(a, b)	(!(a) ? (b) : !(b) ? (a) : min(a, b))
#define clamp(value, low, high)	min(max(value, low), high)
#define clamp_t(type, value, low, high) clamp((type)(value), (type)(low), (type)(high))
#define DIV_ROUND_UP(a, b)	(((a) + (b) - 1) / (b))
#define DIV_ROUND_CLOSEST(a, b)	(((a) + (b) / 2) / (b))
#define ALIGN(value, unit)	(DIV_ROUND_UP(value, unit) * (unit))
#define IS_ALIGNED(value, unit)	(!((value) % (unit)))
#define roundup_pow_of_two(n)	((n) > 1 ? 2U << ilog2((n) - 1) : 1U)
#define div_u64(a, b)		((u64)(a) / (u32)(b))
#define div64_u64(a, b)		((u64)(a) / (u64)(b))

#define DECLARE_BITMAP(name, bits)	bool name[bits]
#define bitmap_zero(map, bits)		memset(map, 0, bits)
#define test_bit(bit, map)		((map)[bit])
#define __set_bit(bit, map)		((map)[bit] = true)
#define __test_and_set_bit(bit, map)	xchg(&(map)[bit], true)
#define __test_and_clear_bit(bit, map)	xchg(&(map)[bit], false)

#define ERR_PTR(error)		((void *)(long)(error))
#define PTR_ERR(pointer)	((long)(pointer))
#define IS_ERR(pointer)		((unsigned long)(pointer) > -4096UL)
#define IS_ERR_OR_NULL(pointer)	(!(pointer) || IS_ERR(pointer))

#define kmalloc(size, gfp)	malloc(size)
#define kcalloc(n, size, gfp)	calloc(n, size)
#define kzalloc(size, gfp)	calloc(1, size)
#define kfree			free
#define kvmalloc_array		kcalloc
#define kvzalloc		kzalloc
#define kvfree			free

/* There is only one thread. A lock still knows whether it is held. */
typedef int spinlock_t;
typedef int atomic_t;

#define spin_lock_init(lock)		(*(lock) = 0)
#define spin_lock(lock)			assert(!(*(lock))++)
#define spin_unlock(lock)		assert((*(lock))--)
#define cond_resched()			((void)0)
#define spin_lock_bh			spin_lock
#define spin_unlock_bh			spin_unlock
#define lockdep_assert_held(lock)	assert(*(lock))
#define __acquires(lock)
#define __releases(lock)
#define local_bh_disable()
#define local_bh_enable()
#define barrier()
#define num_online_cpus()		1
#define smp_mb()
#define smp_load_acquire(from)		(*(from))
#define smp_store_release(to, value)	(*(to) = (value))
#define xchg(to, value)			({ typeof(*(to)) old_ = *(to); *(to) = (value); old_; })
#define cmpxchg(to, old, value)		__sync_val_compare_and_swap(to, old, value)
#define atomic_read(from)		(*(from))
#define atomic_set(to, value)		(*(to) = (value))
#define atomic_add_return(value, to)	(*(to) += (value))
#define atomic_sub(value, to)		(*(to) -= (value))
#define this_cpu_add(to, value)		((to) += (value))

struct hrtimer {};
struct work_struct {};
struct mutex {};
struct timer_list {};
struct hlist_node {};
struct xarray {};

static inline u32 int_sqrt64(u64 value)
{
	u64 root = 0;

	for (u64 bit = BIT_ULL(31); bit; bit /= 2)
		if ((root + bit) * (root + bit) <= value)
			root += bit;
	return root;
}

static inline u32 find_next_bit(const bool *map, u32 size, u32 bit)
{
	while (bit < size && !map[bit])
		bit++;
	return bit;
}

static inline u32 crc32_le(u32 crc, const void *data, size_t len)
{
	for (const u8 *byte = data; len; len--) {
		crc ^= *byte++;
		for (int bit = 0; bit < 8; bit++)
			crc = crc >> 1 ^ (0xedb88320 & -(crc & 1));
	}
	return crc;
}

struct list_head {
	struct list_head *next, *prev;
};

#define INIT_LIST_HEAD(head)	(*(head) = (struct list_head){ (head), (head) })
#define list_empty(head)	((head)->next == (head))
#define list_entry		container_of
#define list_is_first(entry, head) ((entry)->prev == (head))
#define list_last_entry(head, type, member) container_of((head)->prev, type, member)
#define list_first_entry(head, type, member) container_of((head)->next, type, member)
#define list_first_entry_or_null(head, type, member) \
	(list_empty(head) ? NULL : container_of((head)->next, type, member))
#define list_for_each_entry(entry, head, member)				\
	for (struct list_head *at = (head)->next;				\
	     at != (head) && (entry = container_of(at, typeof(*entry), member)); at = at->next)
#define list_for_each_entry_reverse(entry, head, member)			\
	for (struct list_head *at = (head)->prev;				\
	     at != (head) && (entry = container_of(at, typeof(*entry), member)); at = at->prev)

static inline void list_add_tail(struct list_head *entry, struct list_head *head)
{
	*entry = (struct list_head){ head, head->prev };
	head->prev->next = entry;
	head->prev = entry;
}

static inline void list_del(struct list_head *entry)
{
	entry->prev->next = entry->next;
	entry->next->prev = entry->prev;
}

static inline void list_del_init(struct list_head *entry)
{
	list_del(entry);
	INIT_LIST_HEAD(entry);
}

static inline void list_splice_tail_init(struct list_head *list, struct list_head *head)
{
	while (!list_empty(list)) {
		struct list_head *entry = list->next;

		list_del(entry);
		list_add_tail(entry, head);
	}
}
