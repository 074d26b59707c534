package backoff_test

import (
	"fmt"
	"time"

	"github.com/retryhttp/retryhttp/backoff"
)

func ExampleExponential() {
	growing := backoff.Exponential(time.Second, 5*time.Second)
	fmt.Println(growing.Delay(1, 0), growing.Delay(2, 0), growing.Delay(3, 0), growing.Delay(4, 0))
	// Output: 1s 2s 4s 5s
}

func ExampleEqualJitter() {
	delay := backoff.EqualJitter(backoff.Constant(time.Second)).Delay(1, 0)
	fmt.Println(delay >= 500*time.Millisecond && delay <= time.Second)
	// Output: true
}

func ExampleLinearJitter() {
	third := backoff.LinearJitter(time.Second, 2*time.Second).Delay(3, 0)
	fmt.Println(third >= 3*time.Second && third <= 6*time.Second)
	// Output: true
}

func ExampleFunc() {
	squares := backoff.Func(func(retry int, _ time.Duration) time.Duration { return time.Duration(retry*retry) * time.Second })
	fmt.Println(squares.Delay(3, 0))
	// Output: 9s
}
