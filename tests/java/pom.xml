<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <groupId>towline</groupId>
  <artifactId>java-tests</artifactId>
  <version>0-SNAPSHOT</version>
  <packaging>pom</packaging>
  <description>Tests of the towline binary against real Java peers</description>

  <!-- Each peer gets a module, so that their class paths stay apart. -->
  <modules>
    <module>applications</module>
    <module>client</module>
    <module>migration</module>
    <module>stomp</module>
    <module>tools</module>
  </modules>

  <properties>
    <maven.compiler.release>17</maven.compiler.release>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
    <!-- The binary under test, as seen from a module. -->
    <towline>${project.basedir}/../../../target/release/towline</towline>
  </properties>

  <dependencies>
    <dependency>
      <groupId>org.junit.jupiter</groupId>
      <artifactId>junit-jupiter</artifactId>
      <version>5.14.5</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId>
      <artifactId>slf4j-nop</artifactId>
      <version>2.0.20</version>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <pluginManagement>
      <plugins>
        <plugin>
          <artifactId>maven-resources-plugin</artifactId>
          <version>3.3.1</version>
        </plugin>
        <plugin>
          <artifactId>maven-compiler-plugin</artifactId>
          <version>3.14.1</version>
          <configuration>
            <compilerArgs>
              <arg>-Xlint:all</arg>
              <arg>-Werror</arg>
            </compilerArgs>
          </configuration>
        </plugin>
        <plugin>
          <artifactId>maven-surefire-plugin</artifactId>
          <version>3.5.6</version>
          <configuration>
            <failIfNoTests>true</failIfNoTests>
            <systemPropertyVariables>
              <towline.binary>${towline}</towline.binary>
              <!-- Tests wait for events without deadlines of their own, so this is what ends a hang. -->
              <junit.jupiter.execution.timeout.default>60s</junit.jupiter.execution.timeout.default>
              <junit.jupiter.execution.timeout.thread.mode.default>SEPARATE_THREAD</junit.jupiter.execution.timeout.thread.mode.default>
              <!-- Without these, ActiveMQ's client briefly listens on every interface to make its ids unique. -->
              <activemq.idgenerator.hostname>localhost</activemq.idgenerator.hostname>
              <activemq.idgenerator.localport>1</activemq.idgenerator.localport>
            </systemPropertyVariables>
          </configuration>
        </plugin>
      </plugins>
    </pluginManagement>
  </build>
</project>
