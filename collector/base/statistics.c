#include "base/statistics.h"

#include <math.h>

#include "base/slice.h"
#include "base/vec.h"

static double log_gamma(double x)
{
    int sign = 0;
    return lgamma_r(x, &sign);
}

/* The regularized incomplete beta function, by its hypergeometric series, which is quick for x up to a half. */
static double incomplete_beta(double x, double a, double b)
{
    double sum = 0;
    double term = 1;
    for (int n = 0; term > sum * 1e-16; n++) {
        sum += term;
        term *= x * (a + b + n) / (a + 1 + n);
    }
    return sum / a * exp(a * log(x) + b * log1p(-x) + log_gamma(a + b) - log_gamma(a) - log_gamma(b));
}

static double student_tails(double t, double freedom)
{
    double x = freedom / (freedom + t * t);
    /* Subtracting from 1 would lose a far tail, so the slower side of the series is taken there. */
    return x < 0.5 || t > 3 ? incomplete_beta(x, freedom / 2, 0.5) : 1 - incomplete_beta(1 - x, 0.5, freedom / 2);
}

double sw_student_critical(double tails, double freedom)
{
    double low = 1e-3;
    double high = 1e18;
    while (high > low * (1 + 1e-9)) {
        double middle = sqrt(low * high);
        *(student_tails(middle, freedom) > tails ? &low : &high) = middle;
    }
    return high;
}

/* Both step up to where the asymptotic series is exact enough. */
#define ASYMPTOTIC_STEPS 8

double sw_digamma(double x)
{
    double sum = 0;
    for (int i = 0; i < ASYMPTOTIC_STEPS; i++)
        sum -= 1 / (x + i);
    x += ASYMPTOTIC_STEPS;
    return sum + log(x) - 1 / (2 * x) - 1 / (12 * x * x) + 1 / (120 * pow(x, 4));
}

double sw_trigamma(double x)
{
    double sum = 0;
    for (int i = 0; i < ASYMPTOTIC_STEPS; i++)
        sum += 1 / ((x + i) * (x + i));
    x += ASYMPTOTIC_STEPS;
    return sum + 1 / x + 1 / (2 * x * x) + 1 / (6 * pow(x, 3)) - 1 / (30 * pow(x, 5));
}

static int by_value(const void *a, const void *b)
{
    const sw_weighted *left = a;
    const sw_weighted *right = b;
    int order = SW_ORDER(left->value, right->value);
    return order ? order : SW_ORDER(left->weight, right->weight);
}

double sw_weighted_median(sw_weighted *items, size_t count)
{
    sw_sort(items, count, sizeof *items, by_value);
    double half = 0;
    for (size_t i = 0; i < count; i++)
        half += items[i].weight / 2;
    for (size_t i = 0; i < count; i++) {
        half -= items[i].weight;
        if (half <= 0)
            return items[i].value;
    }
    return 0;
}
