/* A small program with a profile that is easy to check by eye. It needs no library. */
#define KEEP __attribute__((noinline))

static volatile unsigned sink;

static inline int is_prime(unsigned number)
{
	for (unsigned divisor = 2; divisor * divisor <= number; divisor++)
		if (number % divisor == 0)
			return 0;
	return 1;
}

static KEEP unsigned count_primes(unsigned limit)
{
	unsigned count = 0;
	for (unsigned number = 2; number < limit; number++)
		count += is_prime(number);
	return count;
}

static KEEP unsigned checksum(unsigned rounds)
{
	unsigned hash = sink;
	while (rounds--)
		hash = (hash ^ hash >> 7) * 1664525u + 1;
	return hash;
}

static KEEP unsigned load_input(void)
{
	return checksum(40000000) + 1;
}

static KEEP unsigned solve(void)
{
	return count_primes(1500000 + sink % 2) + checksum(20000000);
}

int main(void)
{
	sink = load_input();
	sink = solve();
	return 0;
}
