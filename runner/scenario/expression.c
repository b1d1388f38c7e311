#include "runner/scenario/expression.h"

#include <assert.h>

/* A count beyond the width shifts everything out. */
static int64_t shift_right(int64_t value, uint64_t count)
{
    count = min_u64(count, 63);
    return value < 0 ? ~(~value >> count) : value >> count;
}

static int64_t apply(enum expression_kind kind, int64_t left, int64_t right)
{
    uint64_t a = (uint64_t)left;
    uint64_t b = (uint64_t)right;
    switch (kind) {
    case EXPRESSION_ADD:
        return (int64_t)(a + b);
    case EXPRESSION_SUBTRACT:
        return (int64_t)(a - b);
    case EXPRESSION_MULTIPLY:
        return (int64_t)(a * b);
    case EXPRESSION_DIVIDE:
        return right == -1 ? (int64_t)(0 - a) : left / right;
    case EXPRESSION_REMAINDER:
        return right == -1 ? 0 : left % right;
    case EXPRESSION_SHIFT_LEFT:
        return b < 64 ? (int64_t)(a << b) : 0;
    case EXPRESSION_SHIFT_RIGHT:
        return shift_right(left, b);
    case EXPRESSION_BIT_AND:
        return left & right;
    case EXPRESSION_BIT_OR:
        return left | right;
    case EXPRESSION_BIT_XOR:
        return left ^ right;
    case EXPRESSION_EQUAL:
        return left == right;
    case EXPRESSION_UNEQUAL:
        return left != right;
    case EXPRESSION_LESS:
        return left < right;
    case EXPRESSION_AT_MOST:
        return left <= right;
    case EXPRESSION_GREATER:
        return left > right;
    default:
        assert(kind == EXPRESSION_AT_LEAST);
        return left >= right;
    }
}

bool expression_apply(enum expression_kind kind, int64_t left, int64_t right, int64_t *result)
{
    if (right == 0 && (kind == EXPRESSION_DIVIDE || kind == EXPRESSION_REMAINDER))
        return false;
    *result = apply(kind, left, right);
    return true;
}

enum named_operand expression_named_operand(enum expression_kind kind, bool left, bool right)
{
    bool commutes =
        kind == EXPRESSION_ADD || kind == EXPRESSION_BIT_AND || kind == EXPRESSION_BIT_OR;
    if (left && !right && (commutes || kind == EXPRESSION_SUBTRACT))
        return NAMED_LEFT;
    return right && !left && commutes ? NAMED_RIGHT : NAMED_NEITHER;
}

bool family_position(const struct family *family, int64_t index, uint32_t *position)
{
    uint64_t offset = (uint64_t)index - (uint64_t)family->first_index;
    *position = family->first + (uint32_t)offset;
    return offset < family->count;
}

bool expression_constant(const struct expression *expression, int64_t each_index, int64_t *value)
{
    const struct expression *const *operands = expression->operands;
    enum expression_kind kind = expression->kind;
    int64_t left = 0;
    int64_t right = 0;
    if (kind == EXPRESSION_NUMBER || kind == EXPRESSION_EACH) {
        *value = kind == EXPRESSION_EACH ? each_index : expression->number;
        return true;
    }
    if (kind != EXPRESSION_MEMBER && kind < EXPRESSION_CHOOSE)
        return false;
    if (operands[0] && !expression_constant(operands[0], each_index, &left))
        return false;
    if (kind == EXPRESSION_MEMBER) {
        uint32_t position = 0;
        bool exists = family_position(expression->family, left, &position);
        *value = position;
        return exists;
    }
    if (kind == EXPRESSION_CHOOSE)
        return expression_constant(operands[left ? 1 : 2], each_index, value);
    bool is_logical = kind == EXPRESSION_AND || kind == EXPRESSION_OR;
    if (is_logical && (left != 0) == (kind == EXPRESSION_OR))
        right = left;
    else if (!expression_constant(operands[1], each_index, &right))
        return false;
    *value = right != 0;
    return is_logical || expression_apply(kind, left, right, value);
}

const struct expression *expression_named_member(const struct expression *address)
{
    if (address->kind == EXPRESSION_REGION)
        return address->operands[0];
    if (address->kind < EXPRESSION_ADD)
        return NULL;
    const struct expression *named[] = {expression_named_member(address->operands[0]),
                                        expression_named_member(address->operands[1]), NULL};
    return named[expression_named_operand(address->kind, named[0], named[1])];
}
