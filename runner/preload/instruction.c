#include "runner/preload/instruction.h"

#include <string.h>

#include "runner/preload/system.h"

/*
 * What follows each opcode, in rows of sixteen:
 *   .  no operand in memory       m  a ModRM byte        n  one whose address is not accessed
 *   p  it pushes                  b  ModRM and a byte    z  ModRM and two or four bytes
 *   x  not for a parked loop      t  ModRM, and as b or z for TEST
 *   v, B  as m and b, for a vector
 */
static const char one_byte_forms[] = "mmmm..xxmmmm..xx"
                                     "mmmm..xxmmmm..xx"
                                     "mmmm..xxmmmm..xx"
                                     "mmmm..xxmmmm..xx"
                                     "xxxxxxxxxxxxxxxx"
                                     "pppppppp........"
                                     "xxxmxxxxpzpbxxxx"
                                     "................"
                                     "bzxbmmmmmmmmxnxx"
                                     "..........x.xx.."
                                     "xxxxxxxx..xxxxxx"
                                     "................"
                                     "bb..xxbzx.xxxxxx"
                                     "mmmmxxxxxxxxxxxx"
                                     "....xxxxp.x.xxxx"
                                     "xxxxx.tt..xx..mm";

static const char two_byte_forms[] = "xxxxxxxxxxxxxnxx"
                                     "vvvvvvvvnnnnnnnn"
                                     "xxxxxxxxvvvvvvvv"
                                     "xxxxxxxxxxxxxxxx"
                                     "mmmmmmmmmmmmmmmm"
                                     "vvvvvvvvvvvvvvvv"
                                     "vvvvvvvvvvvvvvvv"
                                     "BBBBvvv.vvvvvvvv"
                                     "................"
                                     "mmmmmmmmmmmmmmmm"
                                     "xxxmbmxxxxxmbmvm"
                                     "mmxmxxmmmxbmmmmm"
                                     "mmBmBBBv........"
                                     "vvvvvvvvvvvvvvvv"
                                     "vvvvvvvvvvvvvvvv"
                                     "vvvvvvvxvvvvvvvx";

enum opcode_map {
    MAP_ONE_BYTE,
    MAP_0F,
    MAP_0F38,
    MAP_0F3A,
};

enum {
    REX_B = 1,
    REX_X = 2,
    REX_R = 4,
    REX_W = 8,
};

struct decoding {
    const uint8_t *next;
    uint32_t map, vector_bytes;
    uint32_t short_scale; /* of a displacement of one byte */
    uint8_t rex, opcode;
    bool is_16_bit, is_thread_local;
    bool may_take_part; /* of a vector, which makes that scale smaller */
};

static void read_prefixes(struct decoding *d)
{
    static const uint8_t idle[] = {0xf0, 0xf2, 0xf3, 0x26, 0x2e, 0x36, 0x3e};
    for (;; d->next++) {
        if (*d->next == 0x66)
            d->is_16_bit = true;
        else if (*d->next == 0x64)
            d->is_thread_local = true;
        else if (!memchr(idle, *d->next, sizeof idle))
            break;
    }
    if ((*d->next & 0xf0) == 0x40)
        d->rex = *d->next++;
}

/* The EVEX instructions of the string functions, and plain moves: all take a whole vector. */
static bool takes_whole_vector(const uint8_t *evex)
{
    static const char *const opcodes[8] = {[MAP_0F] =
                                               "\x28\x29\x6f\x74\x75\x76\x7f\xda\xdb\xe7\xeb\xef",
                                           [MAP_0F38] = "\x26\x27\x3b",
                                           [MAP_0F3A] = "\x1e\x1f\x25\x3e\x3f"};
    uint32_t map = evex[1] & 7U;
    bool is_broadcast = evex[3] & 0x10, is_scalar = evex[2] & 2;
    if (map == MAP_0F && (evex[4] & 0xfe) == 0x10)
        return !is_scalar;
    return !is_broadcast && opcodes[map] && memchr(opcodes[map], evex[4], strlen(opcodes[map]));
}

static void read_opcode(struct decoding *d)
{
    const uint8_t *code = d->next;
    if (code[0] == 0x0f) {
        d->map = code[1] == 0x38 ? MAP_0F38 : code[1] == 0x3a ? MAP_0F3A : MAP_0F;
        d->next += d->map == MAP_0F ? 1 : 2;
    } else if (code[0] == 0xc5) {
        d->map = MAP_0F;
        d->vector_bytes = code[1] & 4 ? 32 : 16;
        d->next += 2;
    } else if (code[0] == 0xc4) {
        d->rex = (uint8_t)(~code[1] >> 5 & (REX_X | REX_B));
        d->rex |= code[2] & 0x80 ? REX_W : 0;
        d->map = code[1] & 0x1fU;
        d->vector_bytes = code[2] & 4 ? 32 : 16;
        d->next += 3;
    } else if (code[0] == 0x62) {
        d->may_take_part = !takes_whole_vector(code);
        d->rex = (uint8_t)(~code[1] >> 5 & (REX_X | REX_B));
        d->map = code[1] & 7U;
        d->short_scale = d->vector_bytes = 16U << (code[3] >> 5 & 3);
        d->next += 4;
    }
    d->opcode = *d->next++;
}

static char form_of(const struct decoding *d)
{
    switch (d->map) {
    case MAP_ONE_BYTE:
        return one_byte_forms[d->opcode];
    case MAP_0F: /* C7 is CMPXCHG16B in memory, but RDRAND in a register */
        return (char)(d->opcode == 0xc7 && *d->next >= 0xc0 ? 'x' : two_byte_forms[d->opcode]);
    case MAP_0F38: /* gathers and scatters have many addresses */
        return (d->opcode & 0xfc) == 0x90 || (d->opcode & 0xfc) == 0xa0 ? 'x' : 'v';
    default:
        return d->map == MAP_0F3A ? 'B' : 'x';
    }
}

static uint32_t immediate_bytes(const struct decoding *d, char form, uint8_t modrm)
{
    bool is_test = form == 't' && (modrm >> 3 & 7) < 2;
    if (form == 'z' || (is_test && d->opcode & 1))
        return d->is_16_bit && !(d->rex & REX_W) ? 2 : 4;
    return form == 'b' || form == 'B' || is_test;
}

static uint64_t register_value(const greg_t *registers, uint32_t number)
{
    static const uint8_t places[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                     REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                     REG_R12, REG_R13, REG_R14, REG_R15};
    return (uint64_t)registers[places[number]];
}

static uint64_t read_displacement(struct decoding *d, uint32_t mode)
{
    int32_t displacement = 0;
    if (mode == 1) {
        displacement = (int8_t)*d->next++ * (int32_t)d->short_scale;
    } else if (mode == 2) {
        memcpy(&displacement, d->next, sizeof displacement);
        d->next += sizeof displacement;
    }
    return (uint64_t)(int64_t)displacement;
}

static uint64_t read_address(struct decoding *d, const greg_t *registers, char form, uint8_t modrm)
{
    uint32_t mode = modrm >> 6, base = modrm & 7U;
    if (mode == 0 && base == 5) {
        uint64_t displacement = read_displacement(d, 2);
        return (uintptr_t)d->next + immediate_bytes(d, form, modrm) + displacement;
    }
    uint64_t address = 0;
    if (base == 4) {
        uint8_t sib = *d->next++;
        uint32_t index = (sib >> 3 & 7U) | (d->rex & REX_X ? 8 : 0);
        if (index != 4)
            address = register_value(registers, index) << (sib >> 6);
        base = sib & 7U;
        if (mode == 0 && base == 5)
            return address + read_displacement(d, 2);
    }
    return address + register_value(registers, base | (d->rex & REX_B ? 8 : 0)) +
           read_displacement(d, mode);
}

/* BT, BTS, BTR and BTC take a signed number of bits from a register, which may be any distance. */
static uint64_t bit_offset_bytes(const struct decoding *d, const greg_t *registers, uint8_t modrm)
{
    if (d->map != MAP_0F || (d->opcode & 0xe7) != 0xa3)
        return 0;
    uint64_t value = register_value(registers, (modrm >> 3 & 7U) | (d->rex & REX_R ? 8 : 0));
    int64_t bit = d->rex & REX_W ? (int64_t)value : d->is_16_bit ? (int16_t)value : (int32_t)value;
    return (uint64_t)(bit >> 3);
}

bool instruction_touches(const greg_t *registers, struct touched *touched)
{
    struct decoding d = {.next = address_as_pointer((uint64_t)registers[REG_RIP]),
                         .vector_bytes = 16,
                         .short_scale = 1};
    read_prefixes(&d);
    read_opcode(&d);
    char form = form_of(&d);
    *touched = (struct touched){.may_push = form == 'p'};
    if (form == 'x' || form == '.' || form == 'p' || form == 'n')
        return form != 'x';
    uint8_t modrm = *d.next++;
    touched->may_push = d.map == MAP_ONE_BYTE && d.opcode == 0xff && (modrm >> 3 & 3) == 2;
    if (modrm >= 0xc0)
        return true;
    if (d.may_take_part && modrm >> 6 == 1)
        return false;
    touched->address =
        read_address(&d, registers, form, modrm) + bit_offset_bytes(&d, registers, modrm);
    if (d.is_thread_local)
        touched->address += (uintptr_t)__builtin_thread_pointer();
    if (form == 'v' || form == 'B')
        touched->bytes = d.vector_bytes;
    else if (d.map == MAP_ONE_BYTE && d.opcode != 0x69 && d.opcode != 0xff && !(d.opcode & 1))
        touched->bytes = 1;
    else
        touched->bytes = d.rex & REX_W || d.opcode == 0xff ? 8 : 4;
    return true;
}
