/* Loads and stores of several bytes of an int8 tensor at once. */
#ifndef TFS_WORDS_H_
#define TFS_WORDS_H_

#include <string.h>

#include "tfs_ops.h"

#ifndef __GNUC__
#define TFS_WORD_ALIGNMENT 1
#define TFS_COPY(to, from, bytes) memcpy(to, from, bytes)
#elif defined(__ARM_FEATURE_UNALIGNED) || defined(__x86_64__)
#define TFS_WORD_ALIGNMENT 1
#define TFS_COPY(to, from, bytes) __builtin_memcpy(to, from, bytes)
#else
#define TFS_WORD_ALIGNMENT 4
#define TFS_COPY(to, from, bytes)                                                              \
  __builtin_memcpy(__builtin_assume_aligned(to, bytes), __builtin_assume_aligned(from, bytes), \
                   bytes)
#endif

/* Whether the core can load and store words at these addresses and steps, all or-ed together. */
TFS_INLINE int tfs_suits_words(uintptr_t bits) { return bits % TFS_WORD_ALIGNMENT == 0; }

TFS_INLINE uint32_t tfs_load_word(const uint8_t *at) {
  uint32_t word = 0;
  TFS_COPY(&word, at, 4);
  return word;
}

TFS_INLINE void tfs_store_word(uint8_t *at, uint32_t word) { TFS_COPY(at, &word, 4); }

/* Loads a unit of 1, 2 or 4 bytes. */
TFS_INLINE uint32_t tfs_load_unit(const uint8_t *at, uint32_t unit) {
  uint16_t half = 0;
  if (unit != 2) return unit == 4 ? tfs_load_word(at) : *at;
  TFS_COPY(&half, at, 2);
  return half;
}

TFS_INLINE void tfs_store_unit(uint8_t *at, uint32_t value, uint32_t unit) {
  const uint16_t half = (uint16_t)value;
  if (unit == 4) tfs_store_word(at, value);
  if (unit == 2) TFS_COPY(at, &half, 2);
  if (unit == 1) *at = (uint8_t)value;
}

#endif
